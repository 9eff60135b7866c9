package control

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

var threeStages = []int{0, 1, 2}

func TestAChangeBakesInEachStageButTheLast(t *testing.T) {
	withFleet(t, threeStages, func(f *fakeFleet) {
		f.land(saying("a", "1"))
		id := f.put(saying("a", "2"))
		f.pass(testBake - time.Second)
		f.says("a", "2 1 1")
		if s := f.is(id, wire.Rolling, "").Stages; s[0].State != wire.StageBaking || s[0].Until.IsZero() || s[1].State != wire.StagePending {
			f.t.Errorf("got %+v", s)
		}
		f.pass(time.Second)
		f.says("a", "2 2 1")
		f.pass(testBake)
		f.says("a", "2 2 2")
		f.is(id, wire.Live, "")

		must(f.s.Delete(context.Background(), wire.TenantRef("a"), nil))
		f.pass(testBake / 2)
		f.says("a", "- 2 2")
	})
}

func TestOnlyANewTenantOrDomainBakesBriefly(t *testing.T) {
	withFleet(t, threeStages, func(f *fakeFleet) {
		for _, put := range []wire.Put{saying("a", "1"), saying("a", "1", "more.test")} {
			id := f.put(put)
			f.is(id, wire.Rolling, "")
			f.pass(2 * time.Second)
			f.is(id, wire.Live, "")
		}
		// A host that moves is a removal too.
		removal, taker := f.put(saying("a", "1")), f.put(saying("b", "1", "more.test"))
		f.pass(5 * time.Second)
		f.is(removal, wire.Rolling, "")
		f.says("b", "1 - -")
		f.is(taker, wire.Rolling, "")
		late := must(f.s.Lookup(context.Background(), wire.Lookup{Stage: 2, Hosts: []string{"more.test"}}))
		if len(late.Entries) != 1 || late.Entries[0].Name != "a" || fmt.Sprint(late.Entries[0].Yields) != "[more.test]" {
			f.t.Errorf("the last stage must serve the host for a, until b takes it: %+v", late.Entries)
		}
	})
}

func TestAStageIsPreparedOnEveryLiveNodeFirst(t *testing.T) {
	withFleet(t, []int{0, 0, 1}, func(f *fakeFleet) {
		f.land(saying("a", "1"))
		f.nodes[1].down = true
		id := f.put(saying("a", "2"))
		f.says("a", "1 1 1")
		f.pass(wire.NodeTimeout + time.Second)
		f.says("a", "2 1 1")
		f.pass(testBake)
		f.is(id, wire.Live, "")
		f.nodes[1].down = false
		f.settle()
		f.says("a", "2 2 2")
	})
}

func TestAStageWithNoLiveNodeIsNoPass(t *testing.T) {
	withFleet(t, threeStages, func(f *fakeFleet) {
		f.land(saying("a", "1"))
		id := f.put(saying("a", "2"))
		f.nodes[0].down = true // during its bake
		f.pass(3 * testBake)
		f.says("a", "2 1 1")
		f.is(id, wire.Rolling, "stage 0 has no live node")
		f.nodes[0].down, f.nodes[1].down = false, true
		f.pass(3 * testBake)
		f.says("a", "2 1 1")
		if f.s.Forget(context.Background(), "n0") == nil {
			f.t.Error("a running node was forgotten")
		}
		check(f.t, f.s.Forget(context.Background(), "n1"))
		f.settle()
		f.pass(testBake)
		f.says("a", "2 1 2")
		f.is(id, wire.Live, "")
	})
}

func TestARefusedChangeCostsOnlyItself(t *testing.T) {
	withFleet(t, threeStages, func(f *fakeFleet) {
		f.land(saying("a", "1", "kept.test"), saying("b", "1"), saying("c", "1"))
		poisoned := f.put(saying("a", "poison"), saying("b", "2"), saying("c", "slow"))
		f.is(poisoned, wire.Rejected, "it is refused (node n0, stage 0)")
		f.stores(wire.TenantRef("a"), 1)
		apply(f.t, f.s, puts(site("rival", "kept.test")), "refused")
		f.pass(testBake)
		f.pass(testBake)
		f.says("a", "1 1 1")
		f.says("b", "2 2 2")
		f.says("c", "1 1 1")
		f.is(f.put(saying("c", "slow")), wire.Rolling, "node n0 holds it: tasting")

		f.land(saying("a", "3"), saying("c", "3"))
		f.stores(wire.TenantRef("a"), 3)
		first := f.put(saying("new", "poison"))
		if f.is(first, wire.Rejected, ""); f.put(saying("new", "poison")) == first {
			f.t.Error("a version that failed was not tried again")
		}
	})
}

func TestAnEarlierStageIsRechecked(t *testing.T) {
	withFleet(t, threeStages, func(f *fakeFleet) {
		f.land(saying("a", "1"))
		id := f.put(saying("a", "2"))
		f.pass(testBake)
		f.fault(0, "a", wire.FailedGate)
		f.says("a", "1 1 1")
		f.is(id, wire.RolledBack, "it is gate")
		f.stores(wire.TenantRef("a"), 1)
		if status := must(f.s.Status(context.Background())); status.Rolling != 0 || len(status.Failed) != 1 {
			f.t.Errorf("got %+v", status)
		}
	})
}

func TestALateCrashGoesBackToLastKnownGood(t *testing.T) {
	withFleet(t, []int{0, 1}, func(f *fakeFleet) {
		f.land(saying("a", "good"))
		f.nodes[1].report.Soaked = []wire.TenantRelease{{Name: "a", Release: f.nodes[1].serving["a"].Release}}
		for _, text := range []string{"2", "3", "4"} {
			f.land(saying("a", text))
		}
		f.fault(1, "a", wire.FailedCrashing)
		f.says("a", "3 3")
		f.fault(0, "a", wire.FailedCrashing)
		f.says("a", "good good")
		f.stores(wire.TenantRef("a"), 1)
		if !f.nodes[0].serving["a"].Good {
			f.t.Error("the release is not marked as good")
		}
	})
}

func TestATenantWithNoWayBackIsQuarantined(t *testing.T) {
	withFleet(t, []int{0, 1}, func(f *fakeFleet) {
		f.land(saying("a", "before its deletion"))
		must(f.s.Delete(context.Background(), wire.TenantRef("a"), nil))
		f.land(saying("other", "1"))
		f.land(saying("a", "1"))
		id := f.put(saying("b", "1"))
		for _, name := range []string{"a", "b"} {
			f.fault(0, name, wire.FailedCrashing)
			f.says(name, "quarantined quarantined")
		}
		f.is(id, wire.RolledBack, "quarantined")
		f.stores(wire.TenantRef("b"), 1)
		f.land(saying("a", "fixed"))
		f.says("a", "fixed fixed")
	})
}

func TestAFailureLosesNoEarlierChange(t *testing.T) {
	withFleet(t, threeStages, func(f *fakeFleet) {
		f.land(saying("a", "1"))
		innocent := f.put(saying("a", "2"))
		f.is(f.put(saying("a", "poison")), wire.Rejected, "")
		f.says("a", "2 1 1")
		f.pass(testBake)
		f.pass(testBake)
		f.says("a", "2 2 2")
		f.is(innocent, wire.Live, "")
	})
}

func TestARollbackGivesUpAHostThatWasTaken(t *testing.T) {
	withFleet(t, []int{0}, func(f *fakeFleet) {
		f.land(saying("a", "1", "moved.test"))
		f.land(saying("a", "2"), saying("b", "1", "moved.test"))
		f.fault(0, "a", wire.FailedGate)
		f.says("a", "1")
		f.stores(wire.TenantRef("a"), 3)
		if domain := must(f.s.Domain(context.Background(), "moved.test", "")); domain.Tenant != "b" {
			f.t.Errorf("got %+v", domain)
		}
	})
}

func TestATenantThatKeepsChangingStillLands(t *testing.T) {
	withFleet(t, []int{0, 1}, func(f *fakeFleet) {
		f.land(saying("a", "0"))
		for i := 1; f.nodes[1].serving["a"].says == "0"; i++ {
			if f.put(saying("a", fmt.Sprint(i))); i > 8 {
				f.t.Fatal("no change has reached the last stage")
			}
			f.pass(testBake / 3)
		}
		f.land(saying("a", "last"))
		f.says("a", "last last")
	})
}

// crowd lands a template that says "1", and its tenants.
func (f *fakeFleet) crowd(tenants int) {
	list := []wire.Put{templateSaying("1")}
	for i := range tenants {
		list = append(list, heir(fmt.Sprint("t", i)))
	}
	f.land(list...)
}

func (f *fakeFleet) counts(text, want string) {
	f.t.Helper()
	var got []int
	for _, n := range f.nodes {
		got = append(got, n.count(text))
	}
	if fmt.Sprint(got) != want {
		f.t.Fatalf("%v tenants say %s, want %s", got, text, want)
	}
}

func TestATemplateGoesToAFewTenantsFirst(t *testing.T) {
	withFleet(t, []int{0, 1}, func(f *fakeFleet) {
		f.crowd(600)
		f.nodes[0].report.Used = []string{"t500"}
		f.settle()
		id := f.put(templateSaying("2"))
		f.counts("2", "[5 0]")
		f.says("t500", "2 1")
		f.put(heir("new"))
		f.pass(time.Second)
		f.says("new", "1 1")
		f.pass(testBake)
		f.counts("2", "[601 5]")
		if s := f.is(id, wire.Rolling, "").Stages; s[0].Serving != 601 || s[1].Serving != 5 || s[1].Tenants != 601 {
			f.t.Errorf("got %+v", s)
		}

		// One tenant's trouble leaves that one behind.
		f.fault(0, "t9", wire.FailedGate)
		f.pass(testBake)
		f.counts("2", "[600 600]")
		if r := f.is(id, wire.Live, ""); r.LeftBehind != 1 || r.Failures[0].Name != "t9" {
			f.t.Errorf("got %+v", r)
		}
		for _, name := range []string{"t1", "t2", "t3"} {
			f.fault(1, name, wire.FailedCrashing)
		}
		f.is(id, wire.RolledBack, "tenant t3")
		f.counts("1", "[601 601]")
		f.stores(wire.TemplateRef("app"), 1)
	})
}

func TestATemplateThatFailsItsCanariesGoesNoFurther(t *testing.T) {
	withFleet(t, []int{0}, func(f *fakeFleet) {
		f.crowd(20)
		f.is(f.put(templateSaying("poison")), wire.Rejected, "tenant t0: it is refused")
		id := f.put(templateSaying("2"))
		f.pass(testBake / 2)
		f.counts("2", "[5]")
		f.fault(0, "t1", wire.FailedGate)
		f.pass(testBake)
		f.is(id, wire.RolledBack, "")
		f.counts("1", "[20]")
		if status := must(f.s.Status(context.Background())); status.Rolling != 0 {
			f.t.Errorf("got %+v", status.Rollouts)
		}
	})
}

func TestABulkChangeLeavesRoomForOthers(t *testing.T) {
	withFleet(t, nil, func(f *fakeFleet) {
		list := []wire.Put{templateSaying("1")}
		for i := range 1500 {
			list = append(list, heir(fmt.Sprint("t", i)))
		}
		f.put(list...)
		node := newFakeNode("n", 0)
		node.step(f.s)
		id := f.put(saying("single", "1"))
		if coming := must(f.s.Lookup(context.Background(), wire.Lookup{Hosts: []string{"t1499.example.com", "nobody.test"}})).Coming; len(coming) != 1 {
			f.t.Fatalf("%v are coming", coming)
		}
		for node.serving["single"].says == "" || node.serving["t1499"].says == "" {
			node.step(f.s)
		}
		if served := len(node.serving); served > 1100 {
			f.t.Errorf("%d tenants went ahead", served)
		}
		f.nodes = append(f.nodes, node)
		f.settle()
		f.counts("1", "[1501]")
		f.is(id, wire.Live, "")
	})
}

func TestOnlyBulkChangesWaitForANodesSlowVerdicts(t *testing.T) {
	withFleet(t, []int{0}, func(f *fakeFleet) {
		f.put(saying("a", "slow"))
		node := f.nodes[0]
		for i := range 511 { // copies stand for an import's, which would take seconds
			node.prepared[fmt.Sprint("copy", i)] = node.prepared["a"]
		}
		f.settle()
		var list []wire.Put
		for i := range 9 {
			list = append(list, saying(fmt.Sprint("t", i), "bulk"))
		}
		f.put(list...)
		f.is(f.put(saying("single", "1")), wire.Live, "")
		f.counts("bulk", "[0]")
		delete(node.prepared, "copy0")
		f.settle()
		f.counts("bulk", "[9]")
	})
}

func TestTwoNodesCannotShareAName(t *testing.T) {
	withFleet(t, []int{0}, func(f *fakeFleet) {
		other := wire.Report{NodeInfo: wire.NodeInfo{Identity: "other"}}
		if f.s.Report(context.Background(), "n0", other) == nil {
			f.t.Error("the second node was heard")
		}
		f.nodes[0].down = true
		f.pass(wire.NodeTimeout)
		check(f.t, f.s.Report(context.Background(), "n0", other))
	})
}
