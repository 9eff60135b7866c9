package inspect

import (
	"errors"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/pool"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// sandboxes leaves out those of a process that has ended with no supervisor to clear them away.
func (n *Node) sandboxes() []board.Sandbox {
	return slices.DeleteFunc(n.board.Sandboxes.All(), func(s board.Sandbox) bool { return errors.Is(unix.Kill(s.Parent, 0), unix.ESRCH) })
}

func (n *Node) sandboxProcesses() (all []wire.Process) {
	for _, s := range n.sandboxes() {
		p := wire.Process{
			Role: string(node.Sandbox), Index: s.Index, PID: s.PID, State: board.Starting.String(), Restarts: s.Restarts,
			Tenant: s.Tenant, Lowered: s.Lowered,
		}
		if s.Ready {
			p.State = board.Running.String()
		}
		if s.Seat != board.NoSeat {
			p.Worker = &s.Seat
		}
		all = append(all, p)
	}
	return all
}

func (n *Node) defences() (all []wire.Defence) {
	n.board.Sandboxes.Defences.Read(&all)
	return all
}

func (c collection) actions() {
	counts := &c.board.Sandboxes
	for cause := range sandbox.Causes {
		c.emit(prometheus.CounterValue, "action_runs_total", "Runs of actions for this node's requests.", float64(counts.Runs[cause].Load()), "result", cause.String())
	}
	const shared = "Runs that a peer has carried out for this node, or this node for a peer."
	c.emit(prometheus.CounterValue, "action_peer_runs_total", shared, float64(counts.OnPeers.Load()), "direction", "out")
	c.emit(prometheus.CounterValue, "action_peer_runs_total", shared, float64(counts.ForPeers.Load()), "direction", "in")
	c.emit(prometheus.CounterValue, "action_cpu_seconds_total", "Processor time of the runs in this node's sandboxes.",
		time.Duration(counts.Nanoseconds.Load()).Seconds())
}

func (c collection) sandboxLives() {
	counts, states := &c.board.Sandboxes, map[string]float64{"starting": 0, "blank": 0, "owned": 0, "lowered": 0}
	for _, s := range c.sandboxes() {
		switch {
		case !s.Ready:
			states["starting"]++
		case s.Tenant == "":
			states["blank"]++
		case s.Lowered:
			states["lowered"]++
		default:
			states["owned"]++
		}
	}
	for state, count := range states {
		c.emit(prometheus.GaugeValue, "sandboxes", "Sandbox processes.", count, "state", state)
	}
	c.emit(prometheus.CounterValue, "sandbox_starts_total", "Sandboxes that have been started.", float64(counts.Starts.Load()))
	for why := range pool.Endings {
		c.emit(prometheus.CounterValue, "sandbox_ends_total", "Sandboxes that have ended.", float64(counts.Endings[why].Load()), "reason", why.String())
	}
	for _, defence := range c.defences() {
		c.emit(prometheus.GaugeValue, "sandbox_defence", "Whether a defence is in force.", map[bool]float64{true: 1}[defence.InForce], "defence", defence.Name)
	}
}
