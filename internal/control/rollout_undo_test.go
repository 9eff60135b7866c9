package control

import (
	"context"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// A node that was cut off reports all that its shield has undone at once.
func TestTwoFailuresInOneReportBringNeitherBack(t *testing.T) {
	withFleet(t, []int{0}, func(f *fakeFleet) {
		node := f.nodes[0]
		f.land(saying("a", "1"))
		f.land(saying("a", "2"))
		second := node.serving["a"]
		f.land(saying("a", "3"))
		node.fail(node.serving["a"], wire.FailedCrashing)
		node.fail(second, wire.FailedCrashing)
		f.settle()
		f.says("a", "1")
		f.stores(wire.TenantRef("a"), 1)
	})
}

func TestAnOvertakenChangeThatFailsLeavesEveryStage(t *testing.T) {
	withFleet(t, []int{0, 1, 1, 2}, func(f *fakeFleet) {
		f.land(saying("a", "1"))
		f.put(saying("a", "2"))
		f.pass(testBake)
		f.put(saying("a", "3"))
		f.says("a", "3 2 2 1")
		f.fault(1, "a", wire.FailedCrashing)
		f.says("a", "3 1 1 1")
	})
}

func TestAFailedDomainIsFreeForAnotherTenant(t *testing.T) {
	withFleet(t, threeStages, func(f *fakeFleet) {
		f.land(saying("a", "1"))
		f.is(f.put(saying("a", "poison", "wanted.test")), wire.Rejected, "")
		id := f.put(saying("b", "1", "wanted.test"))
		f.pass(2 * time.Second)
		f.is(id, wire.Live, "")
	})
}

func TestAHostComesBackWhenBothSidesOfItsMoveFail(t *testing.T) {
	withFleet(t, []int{0, 1}, func(f *fakeFleet) {
		f.land(saying("a", "1", "moved.test"), saying("b", "1"))
		f.put(saying("a", "2"), saying("b", "2", "moved.test"))
		f.fault(0, "b", wire.FailedGate)
		f.fault(0, "a", wire.FailedGate)
		if domain := must(f.s.Domain(context.Background(), "moved.test", "")); domain.Tenant != "a" {
			f.t.Errorf("got %+v", domain)
		}
	})
}

func TestAHostStaysWhereItIsUntilItsTakerPasses(t *testing.T) {
	withFleet(t, []int{0}, func(f *fakeFleet) {
		f.land(saying("a", "1", "moved.test"), saying("old", "1"), saying("other", "1"))
		for _, taker := range []string{"old", "new"} {
			giver := f.put(saying("a", "2"), saying(taker, "slow", "moved.test"), saying("other", taker))
			f.is(giver, wire.Rolling, "moved.test is moving to tenant "+taker)
			f.nodes[0].fail(f.nodes[0].prepared[taker], wire.FailedTasting)
			delete(f.nodes[0].prepared, taker)
			f.settle()
			f.is(giver, wire.Rejected, "it gives moved.test to tenant "+taker)
			f.says("a", "1")
			f.says("other", taker)
			found := must(f.s.Lookup(context.Background(), wire.Lookup{Hosts: []string{"moved.test"}})).Entries
			if len(found) != 1 || found[0].Name != "a" || found[0].Version != 1 {
				f.t.Fatalf("the host is served by %+v", found)
			}
		}
		f.land(saying("a", "2"), saying("new", "2", "moved.test"))
		f.counts("2", "[2]")
	})
}

func heirAt(name, host string) wire.Put {
	put := heir(name)
	put.Document.Domains = append(put.Document.Domains, site("", host).Document.Domains...)
	return put
}

func TestANewDomainDoesNotHurryATemplate(t *testing.T) {
	withFleet(t, threeStages, func(f *fakeFleet) {
		f.crowd(20)
		template := f.put(templateSaying("2"))
		f.pass(testBake)
		for _, host := range []string{"one.test", "two.test"} {
			put := heirAt("t19", "one.test")
			if host != "one.test" {
				put.Document.Domains = append(put.Document.Domains, site("", host).Document.Domains...)
			}
			id := f.put(put)
			f.pass(2 * time.Second)
			f.is(id, wire.Live, "")
			f.says("t19", "2 1 1")
		}
		f.pass(testBake)
		f.pass(testBake)
		f.is(template, wire.Live, "")
		f.counts("2", "[20 20 20]")
	})
}

func TestFixingANewTemplateFixesItsTenants(t *testing.T) {
	withFleet(t, []int{0, 1}, func(f *fakeFleet) {
		f.is(f.put(heir("a"), templateSaying("poison")), wire.Rejected, "")
		f.land(heir("b"), heir("a"), templateSaying("1"))
		f.counts("1", "[2 2]")

		f.fault(0, "a", wire.FailedCrashing)
		f.put(heir("a"), templateSaying("2"))
		f.says("a", "2 quarantined")
	})
}

func TestAFailedTemplateLeavesATenantsOwnChange(t *testing.T) {
	withFleet(t, threeStages, func(f *fakeFleet) {
		f.crowd(20)
		template := f.put(templateSaying("2"))
		f.pass(testBake)
		own := heir("t19")
		own.Document.Domains[0].Host = "other.test"
		id := f.put(own)
		f.says("t19", "2 1 1")
		f.fault(1, "t0", wire.FailedCrashing)
		f.is(template, wire.RolledBack, "")
		f.says("t19", "1 1 1")
		f.pass(testBake)
		f.pass(testBake)
		f.is(id, wire.Live, "")
		f.counts("1", "[20 20 20]")
	})
}

func TestTwoBadVersionsOfATemplateQuarantineNobody(t *testing.T) {
	withFleet(t, []int{0}, func(f *fakeFleet) {
		f.crowd(20)
		f.land(templateSaying("2"))
		f.land(templateSaying("3"))
		f.fault(0, "t9", wire.FailedCrashing)
		f.says("t9", "2")
		f.fault(0, "t9", wire.FailedCrashing)
		f.says("t9", "1")
		f.fault(0, "t9", wire.FailedCrashing)
		f.says("t9", "quarantined")
	})
}

func TestOneTenantCannotFailTheTemplateThatOthersReturnedTo(t *testing.T) {
	withFleet(t, []int{0}, func(f *fakeFleet) {
		f.crowd(20)
		f.land(templateSaying("2"))
		f.land(templateSaying("3"))
		f.land(heir("new"))
		for _, name := range []string{"t1", "t2", "t3"} {
			f.fault(0, name, wire.FailedCrashing)
		}
		f.counts("2", "[21]")
		f.fault(0, "new", wire.FailedGate)
		f.pass(testBake)
		f.stores(wire.TemplateRef("app"), 2)
		f.counts("2", "[21]")
	})
}

func TestAFixOvertakesAChangeThatIsHeld(t *testing.T) {
	withFleet(t, []int{0}, func(f *fakeFleet) {
		f.land(saying("a", "1"))
		f.put(saying("a", "slow"))
		f.is(f.put(saying("a", "fixed")), wire.Live, "")
	})
}
