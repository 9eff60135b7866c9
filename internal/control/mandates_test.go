package control

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func mandates(t *testing.T, s *Service, tag string) *wire.MandateSet {
	return must(s.Feed(t.Context(), wire.FeedRequest{Mandates: tag})).Mandates
}

func refusedAs(t *testing.T, cause Cause) func(wire.Override, error) {
	return func(_ wire.Override, err error) {
		t.Helper()
		if refusal, ok := errors.AsType[*Refusal](err); !ok || refusal.Cause != cause {
			t.Errorf("got %v, want a refusal with cause %d", err, cause)
		}
	}
}

func TestMandatesReachNodesAndEnd(t *testing.T) {
	withFleet(t, []int{0, 0}, func(f *fakeFleet) {
		t, s, ctx := f.t, f.s, f.t.Context()
		f.land(saying("shop", "one"), saying("blog", "one"))
		refusedAs(t, NotFound)(s.Quarantine(ctx, "nobody", "", 0))
		refusedAs(t, NotFound)(s.Release(ctx, "nobody", 0))
		refusedAs(t, Invalid)(s.Quarantine(ctx, "shop", strings.Repeat("x", wire.MaxReason+1), 0))

		must(s.Quarantine(ctx, "shop", "abuse", 0))
		held := mandates(t, s, "none")
		for node, unmet := range map[string][]string{"n0": nil, "n1": {"shop"}} {
			check(t, s.Report(ctx, node, wire.Report{Log: epoch(s), NodeInfo: wire.NodeInfo{Mandated: held.Latest, Unmet: unmet}}))
		}
		if got := fmt.Sprint(must(s.Quarantine(ctx, "shop", "", 0))); got != "{shop true quarantined by control: abuse [n0] [n1] []}" {
			t.Errorf("a second time: %s", got)
		}
		if !held.Items["shop"].Hold || mandates(t, s, held.Tag) != nil || mandates(t, s, "") != nil {
			t.Errorf("%+v must go only to a node that asks for it and lacks it", held)
		}

		if got := must(s.Release(ctx, "blog", 0)); len(got.Unconfirmed) != 2 || len(mandates(t, s, held.Tag).Items) != 2 {
			t.Errorf("a release of one that was never held: %+v", got)
		}
		f.clock.Add(wire.ReleaseLasts.Milliseconds() + 1)
		if got := mandates(t, s, held.Tag); got != nil {
			t.Errorf("only the hold must last: %+v", got)
		}

		file, fresh := backupFile(t, s), open(t, Options{})
		must(s.Release(ctx, "shop", 0))
		for _, restored := range []*Service{fresh, s} {
			if must(restoreFile(t, restored, file, s.store.Key(), "")); !mandates(t, restored, "none").Items["shop"].Hold {
				t.Error("a restore did not bring back the hold")
			}
		}

		for _, actor := range []Actor{{Tenant: "shop"}, {}} {
			must(s.Apply(ctx, puts(saying("shop", "two"))))
			must(s.Apply(WithActor(ctx, actor), wire.ApplyRequest{Delete: []wire.Ref{wire.TenantRef("shop")}}))
			if stays := mandates(t, s, "none").Items["shop"].Hold; stays != (actor.Tenant != "") {
				t.Errorf("after a deletion by %+v, the hold stays: %v", actor, stays)
			}
		}
	})
}

func TestReleaseLiftsAReleasesQuarantine(t *testing.T) {
	withFleet(t, []int{0}, func(f *fakeFleet) {
		f.land(saying("shop", "one"))
		f.fault(0, "shop", wire.FailedCrashing)
		sealed := func() bool { return must(f.s.Feed(f.t.Context(), wire.FeedRequest{})).Entries[0].Quarantined != "" }
		before := sealed()
		if must(f.s.Release(f.t.Context(), "shop", 0)); !before || sealed() {
			f.t.Errorf("quarantined before: %v, and after: %v", before, sealed())
		}
	})
}

func TestMandatesAreBounded(t *testing.T) {
	t.Parallel()
	s := open(t, Options{})
	apply(t, s, puts(site("shop", "shop.example.com")), "created")
	check(t, s.store.Write(t.Context(), func(tx *store.Tx) error {
		for i := range wire.MaxHolds + wire.MaxReleases {
			check(t, tx.SaveMandate(&store.Mandate{Tenant: fmt.Sprint("t", i), Created: s.now(), Mandate: wire.Mandate{Hold: i < wire.MaxHolds}}))
		}
		return nil
	}))
	refusedAs(t, Conflict)(s.Quarantine(t.Context(), "shop", "", 0))
	must(s.Release(t.Context(), "shop", 0))
	if got := mandates(t, s, "none").Items; len(got) != wire.MaxHolds+wire.MaxReleases || got["shop"].ID == "" {
		t.Errorf("there are %d mandates, and shop's is %+v", len(got), got["shop"])
	}
}
