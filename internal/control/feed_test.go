package control

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/certs"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func epoch(s *Service) string { return must(s.Feed(context.Background(), "", 0, 0)).Log }

// woken runs wait until it blocks, then wake. No time may pass in between.
func woken[T any](t *testing.T, wait func() T, wake func()) T {
	t.Helper()
	start, result := time.Now(), make(chan T, 1)
	go func() { result <- wait() }()
	synctest.Wait()
	if len(result) > 0 {
		t.Fatal("the call did not wait")
	}
	wake()
	value := <-result
	if time.Since(start) > 0 {
		t.Fatal("the call was not woken")
	}
	return value
}

func TestWaitersAreWoken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, Options{})
		next := func() wire.Feed { return must(s.Feed(t.Context(), epoch(s), head(s), time.Minute)) }
		if feed := woken(t, next, s.Settle); !feed.Settled {
			t.Error("the feed is not settled")
		}
		var id string
		feed := woken(t, next, func() { id = apply(t, s, puts(site("a", "a.test")), "created")[0].Rollout })
		rollouts := woken(t, func() []wire.Rollout { return must(s.Rollouts(t.Context(), []string{id}, time.Minute)) },
			func() {
				check(t, s.Report(t.Context(), "edge", wire.Report{Log: feed.Log, Applied: feed.Entries[0].Seq}))
			})
		if rollouts[0].State != wire.Live {
			t.Errorf("got %+v", rollouts)
		}
		woken(t, next, func() { check(t, s.Close()) })
	})
}

func TestSettlingBetweenTwoRequestsIsNews(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, Options{})
		start := time.Now()
		first := must(s.Feed(t.Context(), "", 0, time.Minute))
		s.Settle()
		if second := must(s.Feed(t.Context(), first.Log, 0, time.Minute)); first.Settled || !second.Settled || time.Since(start) > 0 {
			t.Errorf("got %+v, then %+v after %v", first, second, time.Since(start))
		}
	})
}

func TestFeedPagesAreBoundedInBytes(t *testing.T) {
	const tenants, bodyBytes = 40, 60_000
	s := open(t, Options{})
	template := app("blue")
	template.Document.Routes = []tenant.Route{{Paths: []string{"/*"}, Respond: &tenant.Respond{Body: strings.Repeat("x", bodyBytes)}}}
	request := puts(template)
	for i := range tenants {
		put := member(fmt.Sprint("t", i), "")
		put.Document.Routes = nil
		request.Put = append(request.Put, put)
	}
	apply(t, s, request, strings.Repeat("created ", tenants+1))
	page := must(s.Feed(t.Context(), "another log", head(s), 0))
	if n := len(page.Entries); n > feedPageBytes/bodyBytes+1 || page.Entries[0].Name != "t0" || len(entries(s, 0)) != tenants {
		t.Errorf("a page has %d entries, from %s", n, page.Entries[0].Name)
	}
}

func TestRolloutStates(t *testing.T) {
	s := open(t, Options{})
	var ids []string
	change := func(put wire.Put, outcome string) { ids = append(ids, apply(t, s, puts(put), outcome)[0].Rollout) }
	wantStates := func(want string) {
		t.Helper()
		var got []string
		for _, rollout := range must(s.Rollouts(t.Context(), ids, 0)) {
			got = append(got, string(rollout.State)+rollout.Reason)
		}
		if strings.Join(got, ",") != want {
			t.Errorf("got %q, want %s", got, want)
		}
		if n := must(s.Status(t.Context())).Rolling; n != strings.Count(want, "rolling") {
			t.Errorf("status counts %d under way in %s", n, want)
		}
	}
	report := func(log string, failures ...wire.Failure) {
		check(t, s.Report(t.Context(), "edge", wire.Report{Log: log, Applied: head(s), Failures: failures}))
	}

	change(app("blue"), "created")
	change(member("a", ""), "created")
	change(member("b", ""), "created")
	report("another log")
	wantStates("live,rolling,rolling")
	report(epoch(s))
	wantStates("live,live,live")

	before := head(s)
	ids = nil
	change(app("green"), "updated")
	change(site("c", "overtaken.test"), "created")
	change(site("c", "c.test"), "updated")
	change(site("d", "d.test"), "created")
	log := entries(s, before)
	report(epoch(s), wire.Failure{Seq: log[0].Seq, Name: "a", Reason: "!"}, wire.Failure{Seq: log[2].Seq, Name: "c", Reason: "?"})
	wantStates("rejectedtenant a: !,rejected?,rejected?,live")
}

func TestRenewalMakesNoVersion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, Options{})
		apply(t, s, puts(site("shop", "shop.test")), "created")
		first := entries(s, 0)[0].Managed["shop.test"]
		apply(t, s, puts(site("shop", "shop.test", "shop.example.com")), "updated")
		kept := entries(s, 0)[0]
		if len(kept.Managed) != 1 || kept.Managed["shop.test"] != first {
			t.Fatal("the local host must keep its certificate, and the other get none")
		}

		// The clock is synctest's, and runs ahead to whatever happens next.
		start := time.Now()
		<-s.logged.next()
		if age := time.Since(start); age < certs.RenewAfter || age > certs.RenewAfter+renewalInterval {
			t.Errorf("renewed after %v", age)
		}
		if log := entries(s, kept.Seq); len(log) != 1 || log[0].Version != kept.Version || log[0].Managed["shop.test"] == first {
			t.Error("the tenant must be in the feed again, at the same version, with a new certificate")
		}
	})
}

func TestOnlyAPositionInTheStoresOwnHistoryIsContinued(t *testing.T) {
	data, copied := t.TempDir(), t.TempDir()
	s := open(t, Options{Data: data})
	apply(t, s, puts(site("a", "a.test")), "created")
	check(t, os.CopyFS(copied, os.DirFS(data)))
	apply(t, s, puts(site("b", "b.test")), "created")
	log := epoch(s)
	check(t, s.Close())
	want := func(after uint64, replay bool, names string) {
		t.Helper()
		page, got := must(s.Feed(t.Context(), log, after, 0)), ""
		for _, entry := range page.Entries {
			got += entry.Name
		}
		if page.Replay != replay || got != names {
			t.Errorf("after %d: replay %v with %q, want %v with %q", after, page.Replay, got, replay, names)
		}
	}

	s = open(t, Options{Data: data})
	want(2, false, "")
	apply(t, s, puts(site("c", "c.test")), "created")
	want(2, false, "c")

	s = open(t, Options{Data: copied})
	want(2, true, "a")
	apply(t, s, puts(site("x", "x.test"), site("y", "y.test")), "created created")
	want(2, true, "axy")
	want(1, false, "xy")
	check(t, s.Report(t.Context(), "edge", wire.Report{Log: log, Applied: 2}))
	if rolling := must(s.Status(t.Context())).Rolling; rolling != 3 {
		t.Errorf("after a report on the lost history, %d of 3 rollouts are under way", rolling)
	}
}

func TestOnlyAnUnknownTenantIsDeletedAsAStray(t *testing.T) {
	s := open(t, Options{})
	apply(t, s, puts(site("known", "known.test")), "created")
	if change := must(s.DeleteStray(t.Context(), "stray")); change.Outcome != wire.Deleted {
		t.Errorf("got %+v", change)
	}
	for _, name := range []string{"known", "stray"} {
		if _, err := s.DeleteStray(t.Context(), name); err == nil {
			t.Errorf("%s was deleted, though the store knows it", name)
		}
	}
	if log := entries(s, 1); len(log) != 1 || log[0].Name != "stray" || log[0].Tenant != nil {
		t.Errorf("the feed has %+v", log)
	}
}
