package control

import (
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
		next := func() wire.Feed {
			return must(s.Feed(t.Context(), wire.FeedRequest{Log: epoch(s), After: head(s), Wait: time.Minute}))
		}
		if feed := woken(t, next, s.Settle); !feed.Settled {
			t.Error("the feed is not settled")
		}
		var id string
		woken(t, next, func() { id = apply(t, s, puts(site("a", "a.test")), "created")[0].Rollout })
		rollouts := woken(t, func() []wire.Rollout { return must(s.Rollouts(t.Context(), []string{id}, time.Minute)) },
			func() { entries(s, 0) })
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
		first := must(s.Feed(t.Context(), wire.FeedRequest{Wait: time.Minute}))
		s.Settle()
		if second := must(s.Feed(t.Context(), wire.FeedRequest{Log: first.Log, Wait: time.Minute})); first.Settled || !second.Settled || time.Since(start) > 0 {
			t.Errorf("got %+v, then %+v after %v", first, second, time.Since(start))
		}
	})
}

func TestFeedPagesAreBoundedInBytes(t *testing.T) {
	const tenants, bodyBytes = 80, 60_000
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
	entries(s, 0)
	page := must(s.Feed(t.Context(), wire.FeedRequest{Log: "another log", After: head(s)}))
	if n := len(page.Entries); n > feedPageBytes/bodyBytes+1 || page.Entries[0].Name != "t0" || len(entries(s, 0)) != tenants {
		t.Errorf("a page has %d entries, from %s", n, page.Entries[0].Name)
	}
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

		// The clock is synctest's. Control is stopped for most of the wait, since it looks about every second.
		start := time.Now()
		check(t, s.Close())
		time.Sleep(certs.RenewAfter - renewalInterval/2)
		s = open(t, s.options)
		<-s.store.Moved()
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
	add := func(name string) uint64 {
		apply(t, s, puts(site(name, name+".test")), "created")
		entries(s, 0)
		return head(s)
	}
	shared := add("a")
	check(t, os.CopyFS(copied, os.DirFS(data)))
	lost, log := add("b"), epoch(s)
	check(t, s.Close())
	want := func(after uint64, replay bool, names string) {
		t.Helper()
		page, got := must(s.Feed(t.Context(), wire.FeedRequest{Log: log, After: after})), ""
		for _, entry := range page.Entries {
			got += entry.Name
		}
		if page.Replay != replay || got != names {
			t.Errorf("after %d: replay %v with %q, want %v with %q", after, page.Replay, got, replay, names)
		}
	}

	s = open(t, Options{Data: data})
	want(lost, false, "")
	add("c")
	want(lost, false, "c")

	s = open(t, Options{Data: copied})
	want(lost, true, "a")
	add("x")
	add("y")
	want(lost, true, "axy")
	want(shared, false, "xy")
	apply(t, s, puts(site("z", "z.test")), "created")
	check(t, s.Report(t.Context(), "edge", wire.Report{Log: log, Applied: lost}))
	if node := must(s.Status(t.Context())).Nodes[0]; node.Applied != 0 {
		t.Errorf("after a report on the lost history, the node is at %d", node.Applied)
	}
}

func TestOnlyAnUnknownTenantIsDeletedAsAStray(t *testing.T) {
	s := open(t, Options{})
	apply(t, s, puts(site("known", "known.test")), "created")
	before := entries(s, 0)[0].Seq
	if change := must(s.DeleteStray(t.Context(), "stray", true)); change.Outcome != wire.Deleted {
		t.Errorf("got %+v", change)
	}
	for _, name := range []string{"known", "stray"} {
		if _, err := s.DeleteStray(t.Context(), name, true); err == nil {
			t.Errorf("%s was deleted, though the store knows it", name)
		}
	}
	if log := entries(s, before); len(log) != 1 || log[0].Name != "stray" || log[0].Tenant != nil {
		t.Errorf("the feed has %+v", log)
	}
}
