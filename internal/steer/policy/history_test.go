package policy

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// history is a rig whose fleet is odd, and changes by chance.
type history struct {
	*rig
	random *rand.Rand
}

func oneOf[T any](h history, items ...T) T { return items[h.random.IntN(len(items))] }

func TestAnswersSurviveAnyHistory(t *testing.T) {
	for seed := range uint64(50) {
		h := history{random: rand.New(rand.NewPCG(seed, 0))}
		h.rig = newRig(t, Options{Site: oneOf(h, "", "a"), StandbyShare: oneOf(h, 0, 0.5), Locate: oneOf(h, nil, locate)})
		for step := range 80 {
			h.upset()
			h.wait(oneOf(h, 0, 0, time.Second, 2*time.Second, 4*time.Second))
			if err := h.fault(); err != nil {
				t.Fatalf("seed %d, step %d: %v\n%+v\n%+v", seed, step, err, h.fleet.Nodes, h.plan.Sites())
			}
		}
	}
}

func (h history) upset() {
	n := h.random.IntN(6)
	name, v4, v6 := fmt.Sprint("n", n), fmt.Sprint("127.0.0.", n+1), fmt.Sprint("2001:db8::", n+1)
	i := slices.IndexFunc(h.fleet.Nodes, func(node wire.FleetNode) bool { return node.Name == name })
	number := func() float64 { return oneOf(h, 0, 0, 0.1, 0.5, 0.7, 0.97, 1, 2, 30, 1e300, -1, math.NaN()) }
	none := func(*wire.FleetNode) {}
	switch event := h.random.IntN(12); {
	case i < 0:
		h.add(name, oneOf(h, at(v4), at(v4), at(v6), at(v4, v6)), capacity(oneOf(h, 0, 0, 1, 1000, 1<<30)),
			oneOf(h, none, none, fallback), oneOf(h, none, none, none, standby), oneOf(h, none, east(3), east(40)),
			oneOf(h, none, serves("DE"), serves("9.0.0.0/8", "::/0")))
		h.node(name).Cores = number()
		fallthrough
	case event == 0:
		h.change(name).node(name).Site = oneOf(h, "", "a", "b", "c")
	case event == 1:
		h.fleet.Nodes, h.plan = slices.Delete(slices.Clone(h.fleet.Nodes), i, i+1), nil
		delete(h.sights, name)
	case event == 2:
		h.change(name, func(node *wire.FleetNode) { node.Drained = !node.Drained })
	case event == 3:
		h.kill(name)
	case event == 4:
		h.sights[name] = Sight{Down: h.node(name).Addresses()[:1]}
	case event == 5:
		h.revive(name)
	case event == 6:
		h.now = h.now.Add(oneOf(h, time.Nanosecond, time.Hour, -time.Minute))
	default:
		heavy := []wire.TenantRate{{Tenant: "shop", Rate: 1000 * number()}, {Tenant: oneOf(h, "bank", "other"), Rate: 100 * number()}}
		h.read(name, wire.Reading{Load: number(), Rate: 1000 * number(), Failed: number(), Heavy: heavy[:h.random.IntN(3)]})
	}
}

func (h history) fault() error {
	for _, labels := range []string{"shop", "bank", "part", ""} {
		for _, family := range []string{"", " AAAA"} {
			q := question(labels+family, oneOf(h, anyone, "20.9.0.1", "21.50.0.1", "2001:db8::9"))
			if list, _ := h.plan.Answer(nil, q, &h.dice); !h.allows(labels, q.IPv6, list) {
				return fmt.Errorf("%q got %v", labels+family, list)
			}
		}
	}
	for _, s := range slices.Concat(h.ordinary.sites, h.standby.sites) {
		all, away := s.demand()
		if sum := all + away + s.flowing() + s.expected() + s.usual + s.returned; math.IsNaN(sum) || math.IsInf(sum, 0) || len(s.flows) > 12 || len(s.list) > 4 {
			return fmt.Errorf("site %q has %+v", s.name, s)
		}
	}
	for _, s := range h.plan.Sites() {
		if !(s.Shed >= 0 && s.Shed <= 1+1e-9 && s.Load >= 0) {
			return fmt.Errorf("the state is %+v", s)
		}
	}
	return nil
}

// allows reports whether an answer keeps the promises that hold whatever the load.
func (h history) allows(labels string, ipv6 bool, list []netip.Addr) bool {
	const dead, drained, well = 1, 2, 3
	// best is the state of the best node of the family, among the ordinary ones and the standby ones.
	var best, bestStandby int
	owners, states := map[netip.Addr]wire.FleetNode{}, map[netip.Addr]int{}
	for _, n := range h.fleet.Nodes {
		for _, address := range slices.DeleteFunc(n.Addresses(), func(a netip.Addr) bool { return a.Is6() != ipv6 }) {
			state := well
			if slices.Contains(h.sights[n.Name].Down, address) {
				state = dead
			} else if n.Drained {
				state = drained
			}
			if owners[address], states[address] = n, state; n.Standby > 0 {
				bestStandby = max(bestStandby, state)
			} else {
				best = max(best, state)
			}
		}
	}
	standbyAlone := len(h.ordinary.sites) == 0
	if standbyAlone || labels == "bank" && best > 0 {
		best = max(best, bestStandby)
	}
	for _, address := range list {
		n, known := owners[address]
		if !known || states[address] < best || n.Standby > 0 && labels == "shop" && !standbyAlone || best > dead && n.Site != owners[list[0]].Site {
			return false
		}
	}
	return len(list) > 0 || best == 0
}
