package control

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const paradeBake = 10 * time.Second

// parade is an order in a fleet whose live nodes report every second. A node's
// name ends in its stage.
type parade struct {
	order wire.FleetOrder
	nodes []wire.NodeStatus
	now   time.Time
	// refuses is the node whose part fails, and log lists the parts carried out.
	refuses string
	log     []string
}

func newParade(kind wire.OrderKind, names ...string) *parade {
	p := &parade{now: time.Unix(1e9, 0)}
	p.order = wire.FleetOrder{ID: "id", OrderRequest: wire.OrderRequest{Kind: kind}, State: wire.OrderWorking, Created: p.now}
	for _, name := range names {
		p.nodes = append(p.nodes, wire.NodeStatus{Name: name, State: wire.NodeLive, NodeInfo: wire.NodeInfo{Stage: int(name[1] - '0')}})
	}
	return p
}

func (p *parade) node(name string) *wire.NodeStatus {
	return &p.nodes[slices.IndexFunc(p.nodes, func(n wire.NodeStatus) bool { return n.Name == name })]
}

func (p *parade) march() *march { return newMarch(&p.order, p.nodes, p.now, paradeBake) }

func (p *parade) second() {
	p.now = p.now.Add(time.Second)
	for i := range p.nodes {
		if p.nodes[i].State != wire.NodeDead {
			p.nodes[i].Reported = p.now
		}
	}
	m := p.march()
	if name, part := currentPart(&p.order); name != "" && p.node(name).State != wire.NodeDead {
		result := wire.OrderResult{ID: part.ID}
		if name == p.refuses {
			result.Error = "no"
		}
		p.log = append(p.log, name+strings.TrimPrefix(part.ID, "id"))
		m.hear(name, result)
	}
	m.advance()
}

func TestAnOrdersCourse(t *testing.T) {
	die := func(name string) func(*parade) { return func(p *parade) { p.node(name).State = wire.NodeDead } }
	cancel := func(p *parade) { p.march().cancel() }
	for name, c := range map[string]struct {
		kind wire.OrderKind
		// event happens after this many seconds.
		at    int
		event func(*parade)
		want  string
	}{
		"all is well":            {wire.Upgrade, 0, func(*parade) {}, "done [a0 b1 c1 d2] "},
		"a node is dead":         {wire.Upgrade, 0, die("b1"), "done [a0 c1 d2] "},
		"a stage is dead":        {wire.Upgrade, 0, die("d2"), "failed [] stage 2 has no live node"},
		"the canary dies":        {wire.Upgrade, 5, die("a0"), "failed [a0] node a0 did not stay live"},
		"an earlier stage dies":  {wire.Upgrade, 20, die("a0"), "failed [a0 b1 c1 c1-back b1-back] node a0 did not stay live"},
		"a node fails":           {wire.Upgrade, 0, func(p *parade) { p.refuses = "c1" }, "failed [a0 b1 c1 b1-back a0-back] node c1: no"},
		"a rebuild fails":        {wire.Rebuild, 0, func(p *parade) { p.refuses = "c1" }, "failed [a0 b1 c1] node c1: no"},
		"cancelled during work":  {wire.Upgrade, 1, cancel, "cancelled [a0 a0-back] an operator"},
		"cancelled twice":        {wire.Upgrade, 5, func(p *parade) { cancel(p); cancel(p) }, "cancelled [a0] an operator"},
		"a rebuild is cancelled": {wire.Rebuild, 5, cancel, "cancelled [a0] an operator"},
		"the canary is troubled": {wire.Upgrade, 5, func(p *parade) {
			p.march().hear("a0", wire.OrderResult{ID: "id", Trouble: "errors"})
		}, "failed [a0 a0-back] node a0 turned unhealthy"},
	} {
		p := newParade(c.kind, "a0", "b1", "c1", "d2")
		for second := 0; second < 100 && !p.order.Ended(); second++ {
			if second == c.at {
				c.event(p)
			}
			p.second()
		}
		if got := fmt.Sprint(p.order.State, " ", p.log, " ", p.order.Reason); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAnOrderNeverPassesAStageUnbaked(t *testing.T) {
	for seed := range uint64(500) {
		random, p := rand.New(rand.NewPCG(seed, 0)), newParade(wire.Upgrade, "a0", "b0", "c1", "d1", "e2")
		firstDone := map[int]time.Time{}
		for second := 0; !p.order.Ended(); second++ {
			if second > 1000 {
				t.Fatalf("seed %d: the order does not end: %+v", seed, p.order)
			}
			if random.IntN(6) == 0 {
				p.nodes[random.IntN(len(p.nodes))].State = []string{wire.NodeLive, wire.NodeLive, wire.NodeUnfit, wire.NodeDead}[random.IntN(4)]
			}
			p.second()
			busy := 0
			for _, n := range p.order.Nodes {
				if n.State == wire.OrderDone && firstDone[n.Stage].IsZero() {
					firstDone[n.Stage] = p.now
				}
				if n.State != wire.OrderWorking && n.State != wire.OrderReturning {
					continue
				}
				earlier := firstDone[n.Stage-1]
				if busy++; busy > 1 || n.Stage > 0 && (earlier.IsZero() || p.now.Sub(earlier) < paradeBake) {
					t.Fatalf("seed %d: %s is at work too soon: %+v", seed, n.Name, p.order)
				}
			}
		}
		if p.order.State == wire.OrderDone && len(firstDone) != 3 {
			t.Fatalf("seed %d: a stage was passed with no node: %+v", seed, p.order)
		}
	}
}
