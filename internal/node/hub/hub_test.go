package hub

import (
	"net/netip"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/tunnel"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestGreedyTenantsLeaveRoom(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := &shares{capacity: rapid.IntRange(32, 200).Draw(t, "capacity"), most: rapid.IntRange(1, 100).Draw(t, "most")}
		for _, tenant := range rapid.SliceOf(rapid.SampledFrom([]string{"a", "b", "c", "d"})).Draw(t, "turns") {
			for s.take(tenant) {
				if s.held[tenant] > s.most {
					t.Fatalf("%s holds %d", tenant, s.held[tenant])
				}
			}
		}
		if !s.take("modest") {
			t.Fatalf("no room is left beside %v", s.held)
		}
		for tenant, count := range s.held {
			for range count {
				s.give(tenant)
			}
		}
		if s.total() != 0 || len(s.held) != 0 {
			t.Fatalf("%d are still taken, by %v", s.total(), s.held)
		}
	})
}

type closer struct{ closed bool }

func (c *closer) Close() error {
	c.closed = true
	return nil
}

func TestStrangersKeepNoFamiliarSourceOut(t *testing.T) {
	d, office := &door{capacity: 100}, netip.MustParseAddr("192.0.2.1")
	d.befriend(office)
	entering := func(count int, from func(i int) netip.Addr) (entered int) {
		for i := range count {
			if d.enter(new(closer), from(i)) != nil {
				entered++
			}
		}
		return entered
	}
	oldest := new(closer)
	d.enter(oldest, office)
	if got := entering(200, func(i int) netip.Addr { return netip.AddrFrom16([16]byte{0: 0x20, 15: byte(i)}) }); got != perSource {
		t.Errorf("%d entered from one /64", got)
	}
	many := func(i int) netip.Addr { return netip.AddrFrom4([4]byte{198, 51, 100, byte(i)}) }
	if got := entering(200, many); got != allUnfamiliar-perSource {
		t.Errorf("%d entered from many addresses", got)
	}
	if d.enter(new(closer), office) == nil || !oldest.closed || d.waiting.Len() != d.capacity {
		t.Errorf("%d wait; the oldest has gone: %v", d.waiting.Len(), oldest.closed)
	}
	if d.refill(); entering(1, many) != 1 {
		t.Error("the next tick admits nobody")
	}
}

func TestTheLongestListFitsTheBoard(t *testing.T) {
	h := &hub{shared: new(board.Tunnels)}
	var connectors []tunnel.Connector
	for i := range 2 * wire.MaxNodeTunnels {
		name := tunnel.Name{Tenant: strings.Repeat("a", 63), Tunnel: strings.Repeat("b", 63), Lineage: uint64(i)}
		connectors = append(connectors, tunnel.Connector{Name: name, Streams: 2000}, tunnel.Connector{Name: name, Streams: 2000})
	}
	h.show(connectors)
	var listed []wire.NodeTunnel
	if !h.shared.Listed.Read(&listed) || len(listed) != wire.MaxNodeTunnels || listed[0].Connectors != 2 || listed[0].Streams != 4000 {
		t.Errorf("the board lists %v", listed)
	}
}
