package control

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// backedFleet has one ordinary node, and then standby nodes.
type backedFleet struct{ *fakeFleet }

func withStandby(t *testing.T, test func(backedFleet), delays ...time.Duration) {
	withFleet(t, nil, func(fleet *fakeFleet) { fleet.backed(test, delays) })
}

// withStandbyOnSQLite is for tests of policy, whose queries other tests make on both databases.
func withStandbyOnSQLite(t *testing.T, test func(backedFleet), delays ...time.Duration) {
	t.Parallel()
	f := &fakeFleet{t: t}
	f.clock.Store(time.Now().UnixMilli())
	f.s = open(t, Options{Bake: testBake, Settled: true, Now: func() time.Time { return time.UnixMilli(f.clock.Load()) }})
	f.backed(test, delays)
}

func (f *fakeFleet) backed(test func(backedFleet), delays []time.Duration) {
	(&dataFleet{fakeFleet: f}).reopen(f.s.options)
	for _, delay := range append([]time.Duration{0}, delays...) {
		backedFleet{f}.join(delay)
	}
	test(backedFleet{f})
}

func (f backedFleet) join(delay time.Duration) *fakeNode {
	n := newFakeNode(fmt.Sprint("n", len(f.nodes)), 0)
	n.report.Standby = delay
	f.nodes = append(f.nodes, n)
	f.wait(0)
	return n
}

// wait moves the clock, and lets all happen that then can.
func (f backedFleet) wait(d time.Duration) {
	for _, step := range slices.Compact([]time.Duration{0, d}) {
		f.clock.Add(step.Milliseconds())
		for before, now := uint64(0), head(f.s)+1; now != before; before, now = now, head(f.s)+1 {
			for pause := time.Duration(0); pause <= 0; {
				pause = must(f.s.age(context.Background()))
			}
			for _, n := range f.nodes {
				if !n.down {
					n.step(f.s)
				}
			}
		}
	}
}

// change applies documents, and lets time pass.
func (f backedFleet) change(then time.Duration, list ...wire.Put) {
	f.t.Helper()
	f.land(list...)
	f.wait(then)
}

// lists checks what DNS is told, where a star marks a tenant that is whole.
func (f backedFleet) lists(want string) {
	f.t.Helper()
	var got []string
	check(f.t, f.s.store.Read(context.Background(), func(tx *store.Tx) error {
		for _, t := range must(f.s.criticalTenants(tx)) {
			got = append(got, t.Name+map[bool]string{true: "*"}[t.Whole]+"="+strings.Join(t.Hosts, ","))
		}
		return nil
	}))
	if text := strings.ReplaceAll(strings.Join(got, " "), ".example.com", ""); text != want {
		f.t.Fatalf("DNS is told %q, want %q", text, want)
	}
}

func (f backedFleet) tag() (tag string) {
	check(f.t, f.s.store.Read(context.Background(), func(tx *store.Tx) error { tag = must(f.s.criticalTag(tx)); return nil }))
	return tag
}

func (f backedFleet) status(name string) wire.StandbyStatus {
	return must(f.s.Standby(context.Background(), name)).Items[0]
}

func critical(put wire.Put) wire.Put {
	put.Document.Critical = new(true)
	return put
}

func TestStandbyServesWhatHasAged(t *testing.T) {
	withStandby(t, func(f backedFleet) {
		f.change(time.Hour-time.Second, critical(saying("shop", "one")), saying("blog", "one"))
		f.says("shop", "one - -")
		if s := f.status("shop"); s.Version != 0 || s.NextVersion != 1 || s.NextDue.Sub(f.s.now()) != time.Second {
			f.t.Fatalf("%+v", s)
		}
		f.wait(time.Second)
		f.says("shop", "one one -")
		f.lists("")
		// A tenant that changes hourly still gets through, but not with what was mended at once.
		f.change(time.Hour, critical(saying("shop", "two")))
		f.change(time.Minute, critical(saying("shop", "typo")))
		f.change(22*time.Hour, critical(saying("shop", "three")))
		f.says("shop", "three three one")
		f.lists("shop*=shop")
		tag := f.tag()
		f.wait(2*time.Hour - 30*time.Second)
		f.says("shop", "three three two")
		f.says("blog", "one - -")
		if f.tag() != tag {
			f.t.Error("the tag changed with no host")
		}

		found := must(f.s.Lookup(context.Background(), wire.Lookup{
			Standby: day, Names: []string{"blog"}, Hosts: []string{"shop.example.com", "blog.example.com"}, Recent: 9,
		}))
		if len(found.Entries) != 1 || found.Entries[0].Version != 2 {
			f.t.Fatalf("a look-up found %+v", found.Entries)
		}
		f.join(day + 2*time.Hour - time.Minute)
		f.says("shop", "three three two one")
	}, time.Hour, day)
}

func TestWhatIsUndoneNeverReachesStandby(t *testing.T) {
	shop, ctx := wire.TenantRef("shop"), context.Background()
	withStandbyOnSQLite(t, func(f backedFleet) {
		f.change(day, critical(saying("shop", "good")))
		f.nodes[1].onServe = func(h held) {
			if h.says != "good" {
				f.t.Errorf("standby serves %q", h.says)
			}
		}
		for _, undo := range []func(){
			func() { must(f.rollBack(shop, 0)) },
			func() { must(f.s.RollbackAll(ctx, wire.RollbackAllRequest{To: "3h"})) },
			func() { f.fault(0, "shop", wire.FailedGate) },
			func() { f.put(critical(saying("shop", "good"))) },
			func() {
				must(f.s.Quarantine(ctx, "shop", "", 0))
				f.wait(2 * day)
				must(f.s.Release(ctx, "shop", 0))
				f.wait(time.Minute)
				f.put(critical(saying("shop", "good")))
			},
		} {
			f.change(2*time.Hour, critical(saying("shop", "bad")))
			undo()
			f.wait(day - time.Hour)
			f.says("shop", "good good")
			f.wait(2 * time.Hour)
		}

		f.nodes[1].onServe = nil
		f.change(day, critical(saying("shop", "aged")))
		must(f.rollBack(shop, 1))
		f.wait(day - time.Second)
		f.says("shop", "good aged")
		f.wait(time.Second)
		f.says("shop", "good good")
	}, day)
}

func TestRemovalsAndTemplatesAreDelayed(t *testing.T) {
	withStandbyOnSQLite(t, func(f backedFleet) {
		exempt := heir("c")
		exempt.Document.Critical = new(false)
		f.change(day, critical(templateSaying("one")), heir("a"), heir("b"), exempt)
		f.says("c", "one -")
		f.lists("a*=a b*=b")

		tag := f.tag()
		f.remove(wire.TenantRef("a"))
		f.wait(5 * time.Hour)
		f.lists("a=a b*=b")
		check(f.t, f.s.store.Read(context.Background(), func(tx *store.Tx) error {
			return checkPurge(tx, wire.Purge{Tenant: "a", Targets: []wire.PurgeTarget{{Host: "a.example.com"}}})
		}))
		if !f.status("a").Removing || f.tag() == tag {
			f.t.Fatalf("%+v, with the tag %s", f.status("a"), tag)
		}
		f.change(20*time.Hour, heir("a"))
		f.says("a", "one one")

		f.change(day-time.Hour, critical(templateSaying("two")))
		f.says("b", "two one")
		f.change(day-time.Hour, templateSaying("three"))
		f.says("b", "three two")
		f.lists("a=a b=b")
		f.wait(time.Hour)
		f.says("b", "three -")
		f.lists("")
	}, day)
}

func TestHostsAndEgressAreNotDelayed(t *testing.T) {
	withStandby(t, func(f backedFleet) {
		shop := func(origin string, deny []string, hosts ...string) wire.Put {
			put := critical(site("shop", hosts...))
			put.Document.Origins, put.Document.Limits = []tenant.Origin{{URL: origin}}, &tenant.Limits{EgressDeny: deny}
			return put
		}
		const a, b, c = "a.example.com", "b.example.com", "c.example.com"
		f.change(day, shop("http://old.example.net", nil, a, b))
		f.change(0, shop("http://old.example.net", nil, a, c))
		f.lists("shop=a,b")
		f.change(0, saying("blog", "", b))
		f.lists("shop=a")
		if got := f.nodes[1].whole["shop"]; got.Version != 1 || !slices.Equal(got.Withheld, []string{b}) {
			f.t.Fatalf("version %d withholds %v", got.Version, got.Withheld)
		}

		f.change(0, shop("http://old.example.net", []string{"10.0.0.0/8"}, a))
		contains(f.t, string(f.nodes[1].whole["shop"].Tenant), "10.0.0.0/8")
		f.lists("shop*=a")
		f.change(0, shop("http://new.example.net", []string{"old.example.net"}, a))
		f.lists("")
		contains(f.t, f.status("shop").Problems[0], "old.example.net")
		if _, served := f.nodes[1].serving["shop"]; served {
			f.t.Fatal("standby still reaches an origin that is denied")
		}
	}, day)
}

func TestStandbyCertificatesAreCurrent(t *testing.T) {
	withDomainFleet(t, []int{0}, withACMEDown, func(fleet *domainFleet) {
		const host = "shop.example.com"
		f := backedFleet{fleet.fakeFleet}
		n := f.join(time.Hour)
		f.change(time.Hour, critical(saying("shop", "one")))
		renewed, given := fleet.lasting(host, -time.Hour, 90*day), fleet.lasting(host, -time.Minute, 90*day)
		fleet.issue(renewed)
		f.wait(0)
		fleet.serves(1, renewed)

		f.change(0, critical(certified("two", given, nil)))
		f.says("shop", "two one")
		entry := n.whole["shop"]
		if pairs := pairsOf(must(wire.ReadDocument(entry.Tenant)).Domains); len(pairs) != 1 || pairs[0].Cert != given.Cert || entry.Managed != nil {
			t.Fatal("standby lacks the certificate that the tenant gave")
		}

		f.wait(time.Hour)
		f.change(0, critical(saying("shop", "three")))
		later := fleet.lasting(host, -time.Second, 90*day)
		fleet.issue(later)
		f.wait(0)
		f.says("shop", "three two")
		fleet.serves(0, later)
		fleet.serves(1, later)
	})
}

func TestStandbyIsInNoStage(t *testing.T) {
	withStandby(t, func(f backedFleet) {
		ordinary, standby := f.nodes[0], f.nodes[1]
		standby.down = true
		f.change(day, critical(saying("shop", "one")))
		f.lists("")
		standby.down = false
		f.wait(0)
		f.lists("shop*=shop")
		for _, down := range []bool{true, false} {
			standby.down = down
			f.wait(time.Minute)
			if must(f.s.Posture(context.Background(), wire.PostureQuery{Tenant: "shop", Goal: "fleet", Check: "not-on-standby"})).Met == down {
				f.t.Fatalf("posture is wrong while the standby node's being down is %t", down)
			}
		}

		f.change(day, critical(saying("shop", "two", "new.example.com")))
		f.fault(1, "shop", wire.FailedCrashing)
		f.wait(time.Second)
		f.stores(wire.TenantRef("shop"), 2)
		f.lists("shop=shop")
		contains(f.t, f.status("shop").Problems[0], "node n1: it is crash")
		f.change(day, critical(saying("shop", "three", "new.example.com")))
		f.lists("shop*=new,shop")

		for _, asked := range []bool{false, true} {
			order := must(f.s.Order(context.Background(), wire.OrderRequest{Kind: wire.Rebuild, Standby: asked}))
			if len(order.Nodes) != 1 || (order.Nodes[0].Name == standby.name) != asked {
				f.t.Fatalf("%+v", order)
			}
			must(f.s.CancelOrder(context.Background(), order.ID))
		}

		ordinary.down = true
		f.wait(time.Minute)
		check(f.t, f.s.Forget(context.Background(), ordinary.name))
		id := f.put(saying("blog", "one"))
		f.wait(time.Minute)
		f.is(id, wire.Rolling, "only standby nodes")
	}, day)
}

func TestPlatformDataIsDelayedForStandby(t *testing.T) {
	withDataFleet(t, []int{0}, func(f *dataFleet) {
		standby := f.join(0)
		standby.report.Standby = day
		wait := func(d time.Duration) {
			backedFleet{f.fakeFleet}.wait(d)
			f.wait(0)
		}
		wait(0)
		for i := range wire.DataFilesKept + 2 {
			f.finish(f.put(fmt.Sprintln("rule", i)))
			wait(time.Hour)
		}
		must(f.s.RollBackData(t.Context(), wire.Rules, wire.DataRollback{}))
		f.finish(wire.DataFilesKept + 3)
		if wait(0); standby.says != "" {
			t.Fatalf("standby has %q early", standby.says)
		}
		wait(day - (wire.DataFilesKept+3)*time.Hour)
		for range wire.DataFilesKept + 3 {
			if wait(time.Hour); len(standby.everSaid) == 0 {
				t.Fatal("nothing has aged")
			}
		}
		if said := slices.Compact(standby.everSaid); len(said) != wire.DataFilesKept+1 || said[0] != "rule 0\n" {
			t.Fatalf("standby has had %q", said)
		}
	})
}

func TestOnlyTheOperatorMarksCritical(t *testing.T) {
	withStandbyOnSQLite(t, func(f backedFleet) {
		_, err := f.s.Put(tokenOf("shop"), new(critical(saying("shop", "one")).Document), nil)
		if !refusedFor(err, Forbidden) {
			f.t.Fatal(err)
		}
		f.land(critical(saying("shop", "one")))
		must(f.s.Put(tokenOf("shop"), new(saying("shop", "two").Document), nil))
		if stored, _, _ := f.s.Get(context.Background(), wire.TenantRef("shop")); !isTrue(stored.Critical) {
			f.t.Fatal("the tenant's edit dropped the mark")
		}
	})
}

func TestARestoreKeepsWhatHadAged(t *testing.T) {
	withStandby(t, func(f backedFleet) {
		f.change(day, critical(saying("shop", "one")))
		f.change(time.Hour, critical(saying("shop", "two")))
		file, key, options := backupFile(f.t, f.s), f.s.store.Key(), f.s.options
		options.Data, options.Database = "", ""
		f.s = open(f.t, options)
		must(restoreFile(f.t, f.s, file, key, ""))
		f.wait(time.Hour)
		f.join(day)
		f.says("shop", "two one one")
		f.wait(day - 2*time.Hour + time.Minute)
		f.says("shop", "two two two")
	}, day)
}

func TestTheTimeSinceABackupAgesNothing(t *testing.T) {
	withStandby(t, func(f backedFleet) {
		f.change(day, critical(saying("shop", "one")), critical(saying("blog", "one")))
		f.change(time.Hour, critical(saying("shop", "bad")))
		f.clock.Add((2 * day).Milliseconds())
		check(f.t, f.s.store.Write(context.Background(), func(tx *store.Tx) error { return tx.PostponeAgeing(f.s.now(), 2*day) }))
		f.join(day)
		f.says("shop", "bad one -")
		f.says("blog", "one one one")
		must(f.rollBack(wire.TenantRef("shop"), 0))
		f.wait(day - time.Second)
		f.says("shop", "one one -")
		f.wait(time.Second)
		f.says("shop", "one one one")
	}, day)
}
