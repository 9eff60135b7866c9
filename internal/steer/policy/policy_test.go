package policy

import (
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const zone = "edge.example.com"

// rig is a server with a fleet, whose nodes are named for their sites: a1 is in a.
type rig struct {
	*Steering
	t      testing.TB
	fleet  wire.Fleet
	sights map[string]Sight
	now    time.Time
	plan   *Plan
	dice   Dice
}

type trait func(*wire.FleetNode)

func fallback(n *wire.FleetNode) { n.Ring = wire.RingFallback }
func standby(n *wire.FleetNode)  { n.Standby = time.Hour }
func drained(n *wire.FleetNode)  { n.Drained = true }

func serves(what ...string) trait { return func(n *wire.FleetNode) { n.Serves = what } }
func capacity(rate int) trait     { return func(n *wire.FleetNode) { n.Capacity = rate } }
func east(degrees float64) trait {
	return func(n *wire.FleetNode) { n.Location = &wire.Location{Longitude: degrees} }
}

func at(ips ...string) trait {
	return func(n *wire.FleetNode) {
		n.Endpoints = nil
		for _, ip := range ips {
			n.Endpoints = append(n.Endpoints, wire.Endpoint{IP: ip})
		}
	}
}

// locate puts 20.N.0.0/16 at N degrees east, and 21.0.0.0/8 in Germany.
func locate(client netip.Addr) (Place, bool) {
	switch b := client.AsSlice(); b[0] {
	case 20:
		return Place{Location: wire.Location{Longitude: float64(b[1])}, Located: true, Bits: 16}, true
	case 21:
		return Place{Country: "DE", Location: wire.Location{Longitude: float64(b[1])}, Located: true, Bits: 16}, true
	}
	return Place{Bits: 8}, false
}

func newRig(t testing.TB, options Options) *rig {
	options.Domain, options.TTL = zone, 5*time.Second
	r := &rig{Steering: New(options), t: t, sights: map[string]Sight{}, now: time.Unix(1e9, 0)}
	r.fleet.Critical = []wire.CriticalTenant{
		{Name: "bank", Hosts: []string{"bank.example", "*.bank.example", "own.pay." + zone}, Whole: true},
		{Name: "part", Hosts: []string{"part.example"}},
	}
	return r
}

func (r *rig) add(name string, traits ...trait) *rig {
	n := len(r.fleet.Nodes) + 1
	node := wire.FleetNode{Name: name, Site: strings.TrimRight(name, "0123456789")}
	at(fmt.Sprintf("127.0.%d.%d", n>>8, n&255))(&node)
	r.fleet.Nodes = append(r.fleet.Nodes, node)
	return r.change(name, traits...)
}

func (r *rig) node(name string) *wire.FleetNode {
	return &r.fleet.Nodes[slices.IndexFunc(r.fleet.Nodes, func(n wire.FleetNode) bool { return n.Name == name })]
}

func (r *rig) change(name string, traits ...trait) *rig {
	r.fleet.Nodes, r.plan = slices.Clone(r.fleet.Nodes), nil
	for _, t := range traits {
		t(r.node(name))
	}
	return r
}

func (r *rig) kill(names ...string) *rig {
	for _, name := range names {
		r.sights[name] = Sight{Down: r.node(name).Addresses()}
	}
	return r.wait(0)
}

func (r *rig) revive(names ...string) *rig {
	for _, name := range names {
		delete(r.sights, name)
	}
	return r.wait(0)
}

// read gives a node a reading, which stays fresh.
func (r *rig) read(name string, reading wire.Reading) *rig {
	r.sights[name] = Sight{Reading: &reading}
	return r
}

func (r *rig) wait(span time.Duration) *rig {
	fleet := r.Steering.fleet
	if r.plan == nil {
		fleet = new(r.fleet)
	}
	r.plan = r.Step(r.now, fleet, r.sights)
	for ; span > 0; span -= wire.ReadingEvery {
		r.now = r.now.Add(wire.ReadingEvery)
		r.plan = r.Step(r.now, fleet, r.sights)
	}
	return r
}

func question(labels, client string) Question {
	labels, ipv6 := strings.CutSuffix(labels, " AAAA")
	return Question{Name: []byte(strings.TrimPrefix(labels+"."+zone, ".")), Client: netip.MustParseAddr(client), IPv6: ipv6}
}

// shares returns how often a client that takes any address of an answer reaches each node.
func (r *rig) shares(labels, client string) map[string]float64 {
	if r.plan == nil {
		r.wait(0)
	}
	const rounds = 600
	names := map[netip.Addr]string{}
	for _, node := range slices.Backward(r.fleet.Nodes) {
		for _, address := range node.Addresses() {
			names[address] = node.Name
		}
	}
	shares, q := map[string]float64{}, question(labels, client)
	for range rounds {
		list, _ := r.plan.Answer(nil, q, &r.dice)
		for _, address := range list {
			shares[names[address]] += 1 / float64(rounds*len(list))
		}
	}
	return shares
}

func (r *rig) wants(labels, client, nodes string) {
	r.t.Helper()
	if got := strings.Join(slices.Sorted(maps.Keys(r.shares(labels, client))), " "); got != nodes {
		r.t.Errorf("%q from %s: got %q, want %q", labels, client, got, nodes)
	}
}

func (r *rig) wantsShare(labels, client, node string, share, within float64) {
	r.t.Helper()
	if got := r.shares(labels, client); math.Abs(got[node]-share) > within {
		r.t.Errorf("%q from %s: got %.3v, want %v for %s", labels, client, got, share, node)
	}
}

const anyone = "9.9.9.9"

func TestHealthRingsAndDrain(t *testing.T) {
	r := newRig(t, Options{}).add("a1").add("a2").add("a3", drained).add("f1", fallback, serves("9.0.0.0/8"))
	r.wants("shop", anyone, "a1 a2")
	r.kill("a1").wants("shop", anyone, "a2")
	r.kill("a2").wants("shop", anyone, "f1")
	r.kill("f1").wants("shop", anyone, "a3")
	r.kill("a3").wants("shop", anyone, "a1 a2 a3 f1")
	r.revive("f1", "a1").wants("", anyone, "a1")
	r.change("a1", drained).wants("shop", anyone, "f1")
}

func TestNothingToAnswerWith(t *testing.T) {
	newRig(t, Options{}).wants("shop", anyone, "")
	newRig(t, Options{}).add("a1", at("nonsense")).wants("shop", anyone, "")
	newRig(t, Options{}).add("s1", standby).wants("shop", anyone, "s1")
}

func TestFamilies(t *testing.T) {
	r := newRig(t, Options{Site: "a"}).add("a1").add("b1", at("127.1.0.1", "2001:db8::1")).add("c1", fallback, at("2001:db8::2"))
	r.wants("shop", anyone, "a1")
	r.wants("shop AAAA", anyone, "b1")
	r.sights["b1"] = Sight{Down: []netip.Addr{netip.MustParseAddr("2001:db8::1")}}
	r.wait(0).wants("shop AAAA", anyone, "c1")
	r.kill("a1").wants("shop", anyone, "b1")
}

func TestNodesAreWeighed(t *testing.T) {
	r := newRig(t, Options{}).add("a1", capacity(600)).add("a2", capacity(100))
	r.add("a3", capacity(150), at("127.9.9.9")).add("a4", capacity(150), at("127.9.9.9"))
	r.wantsShare("shop", anyone, "a1", 0.6, 0.01)
	r.wantsShare("shop", anyone, "a3", 0.3, 0.01)
	r.kill("a4").wantsShare("shop", anyone, "a3", 150.0/850, 0.01)
}

func TestAnswersRotateAndAreBounded(t *testing.T) {
	r := newRig(t, Options{})
	for i := range 11 {
		r.add(fmt.Sprint("a", i))
	}
	firsts := map[netip.Addr]bool{}
	for range 11 {
		list, _ := r.wait(0).plan.Answer(nil, question("shop", anyone), &r.dice)
		firsts[list[0]] = true
		if slices.SortFunc(list, netip.Addr.Compare); len(slices.Compact(list)) != MaxAddresses {
			t.Fatalf("got %v", list)
		}
	}
	if len(firsts) != 11 {
		t.Errorf("only these came first: %v", firsts)
	}
}

func TestStandbyShare(t *testing.T) {
	r := newRig(t, Options{StandbyShare: 0.1}).add("a1").add("s1", standby, at("127.1.0.1", "2001:db8::1"))
	for _, name := range []string{"bank", "bank.example", "www.bank.example", "own.pay"} {
		r.wantsShare(name, anyone, "s1", 0.1, 0.01)
	}
	for _, name := range []string{"", "shop", "part", "a.b.bank.example"} {
		r.wants(name, anyone, "a1")
	}
	r.wants("shop AAAA", anyone, "")
	for _, bad := range []wire.Reading{{Rate: 10, Failed: 8, Load: 0.1}, {Rate: 10, Load: 1}} {
		r.read("s1", bad).wait(5*time.Second).wants("bank", anyone, "a1")
		r.read("s1", wire.Reading{}).wait(10*time.Second).wants("bank", anyone, "a1")
		r.wait(time.Minute).wants("bank", anyone, "a1 s1")
	}
	r.kill("s1").wants("bank", anyone, "a1")
}

func TestFailoverAndBack(t *testing.T) {
	r := newRig(t, Options{}).add("a1").add("b1", fallback).add("s1", standby)
	r.kill("a1").wants("bank", anyone, "b1")
	r.kill("b1").wants("shop", anyone, "a1 b1")
	for _, name := range []string{"bank", "part", "part.example", ""} {
		r.wants(name, anyone, "s1")
	}
	if !r.plan.OnStandby() {
		t.Error("it is not on standby")
	}
	r.revive("a1", "b1").wait(2*time.Second).kill("a1", "b1").revive("a1", "b1").wait(2*time.Second).wants("bank", anyone, "s1")
	r.wants("shop", anyone, "a1")
	r.wait(time.Second).wants("bank", anyone, "a1")
	if r.kill("a1", "b1", "s1").wants("bank", anyone, "a1 b1"); r.plan.OnStandby() {
		t.Error("it is on a dead standby")
	}
}

func TestFailBackFollowsRoom(t *testing.T) {
	r := newRig(t, Options{}).add("a1", capacity(100)).add("a2", capacity(900)).add("s1", standby, capacity(1000))
	r.read("s1", wire.Reading{Rate: 500, Load: 0.5}).kill("a1", "a2")
	r.read("a1", wire.Reading{}).wait(8*time.Second).wantsShare("bank", anyone, "a1", 0.08, 0.04)
	r.read("s1", wire.Reading{Rate: 20, Load: 0.02}).wait(15*time.Second).wants("bank", anyone, "a1")
}

func TestDrainedNodesAndStandby(t *testing.T) {
	r := newRig(t, Options{}).add("a1", drained).add("s1", standby)
	r.wants("bank", anyone, "s1")
	for _, name := range []string{"part", "shop", ""} {
		r.wants(name, anyone, "a1")
	}
	r.change("s1", drained).wants("bank", anyone, "a1")
	r.kill("a1").wants("bank", anyone, "s1")
}

// large has 200 sites, of which four shed, and that many critical tenants.
func large(t testing.TB, critical int) *rig {
	r := newRig(t, Options{StandbyShare: 0.02, Locate: func(client netip.Addr) (Place, bool) {
		b := client.As4()
		return Place{Location: wire.Location{Latitude: float64(b[1])/2 - 60, Longitude: float64(b[2]) - 128}, Located: true, Bits: 24}, true
	}})
	for i := range critical {
		r.fleet.Critical = append(r.fleet.Critical, wire.CriticalTenant{Name: fmt.Sprint("t", i), Hosts: []string{fmt.Sprint("www.t", i, ".example")}, Whole: true})
	}
	var heavy []wire.TenantRate
	for i := range wire.MaxHeavy {
		heavy = append(heavy, wire.TenantRate{Tenant: fmt.Sprint("t", i), Rate: 50 / float64(i+1)})
	}
	for i := range 800 {
		site := i / 4
		name, load := fmt.Sprintf("s%dx%d", site, i%4), 0.45+unless(site%50 != 0)
		r.add(name, capacity(1000), serves(fmt.Sprintf("10.%d.0.0/16", site)), func(n *wire.FleetNode) {
			n.Location = &wire.Location{Latitude: float64(site*37%120 - 60), Longitude: float64(site*91%360 - 180)}
		}).read(name, wire.Reading{Rate: 1000 * load, Load: load, Heavy: heavy})
	}
	return r.add("standby1", standby).wait(3 * time.Second)
}

func questions(first int) (list []Question) {
	for i := range 4096 {
		list = append(list, question(fmt.Sprint("t", i*i%100_000), fmt.Sprintf("%d.%d.%d.1", first, i*7%200, i*13%256)))
	}
	return list
}

func TestAnswerAllocatesNothing(t *testing.T) {
	r, asked, list := large(t, 100), slices.Concat(questions(10), questions(20)), make([]netip.Addr, 0, MaxAddresses)
	if allocations := testing.AllocsPerRun(1, func() {
		for _, q := range asked {
			r.plan.Answer(list, q, &r.dice)
		}
	}); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkAnswer(b *testing.B) {
	r, list := large(b, 100_000), make([]netip.Addr, 0, MaxAddresses)
	for name, asked := range map[string][]Question{"range": questions(10), "distance": questions(20)} {
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				r.plan.Answer(list, asked[i%len(asked)], &r.dice)
			}
		})
	}
}

func BenchmarkStep(b *testing.B) {
	r := large(b, 100_000)
	for b.Loop() {
		r.now = r.now.Add(wire.ReadingEvery)
		r.wait(0)
	}
}
