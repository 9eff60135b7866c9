package ingress

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
)

func TestTheOldestOfTheBiggestSourceGoesFirst(t *testing.T) {
	const seed = 1
	random, l := rand.New(rand.NewPCG(seed, 0)), newLobby()
	var all []*visitor // oldest first
	for step := range 5000 {
		if len(all) == 0 || random.IntN(60) > len(all) {
			v := &visitor{fd: step}
			l.enter(v, netip.AddrPortFrom(netip.IPv4Unspecified(), uint16(random.IntN(12))))
			all = append(all, v)
		} else {
			i := random.IntN(len(all))
			l.leave(all[i])
			all = slices.Delete(all, i, i+1)
		}
		counts := map[netip.AddrPort]int{}
		for _, v := range all {
			counts[v.source.key]++
		}
		var want *visitor
		for _, v := range all {
			if want == nil || counts[v.source.key] > counts[want.source.key] {
				want = v
			}
		}
		if l.firstToGo() != want || len(l.sources) != len(counts) || len(l.waiting) != len(all) {
			t.Fatalf("seed %d, step %d: %+v goes first, want %+v", seed, step, l.firstToGo(), want)
		}
	}
}

func TestWhoCountsAsOneSource(t *testing.T) {
	for _, c := range []struct {
		a, b        string
		proxy, same bool
	}{
		{"192.0.2.1:1", "192.0.2.1:2", false, true},
		{"192.0.2.1:1", "192.0.2.2:1", false, false},
		{"192.0.2.1:1", "192.0.2.1:2", true, false},
		{"[2001:db8::1]:1", "[2001:db8::ffff:0:0:2]:2", false, true},
		{"[2001:db8::1]:1", "[2001:db8:0:1::1]:1", false, false},
	} {
		if same := sourceOf(netip.MustParseAddrPort(c.a), c.proxy) == sourceOf(netip.MustParseAddrPort(c.b), c.proxy); same != c.same {
			t.Errorf("%+v: %v", c, same)
		}
	}
}
