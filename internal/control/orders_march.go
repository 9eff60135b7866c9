package control

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// absentFor is how long a node must be seen dead or unfit before an order acts on
	// that. All nodes look dead to a control that has just started.
	absentFor = 5 * time.Second
	// One that is at work has longer, since it may be replacing an agent that hung.
	absentAtWorkFor = 20 * time.Second
	// beginWithin is how long a live node has to take its part, and upgradeWithin
	// to finish it. A rebuild takes as long as its store needs.
	beginWithin   = 2 * time.Minute
	upgradeWithin = 30 * time.Minute
)

// march decides the course of one order, at one moment. It is pure policy.
type march struct {
	*wire.FleetOrder
	fleet map[string]wire.NodeStatus
	now   time.Time
	bake  time.Duration
}

// newMarch brings the order's list of nodes up to date with the fleet.
func newMarch(o *wire.FleetOrder, nodes []wire.NodeStatus, now time.Time, bake time.Duration) *march {
	m := &march{FleetOrder: o, fleet: map[string]wire.NodeStatus{}, now: now, bake: bake}
	listed := map[string]bool{}
	for _, n := range o.Nodes {
		listed[n.Name] = true
	}
	for _, status := range nodes {
		if m.fleet[status.Name] = status; !listed[status.Name] {
			o.Nodes = append(o.Nodes, wire.NodeOrder{Name: status.Name, State: wire.OrderPending})
		}
	}
	o.Nodes = slices.DeleteFunc(o.Nodes, func(n wire.NodeOrder) bool {
		return n.State == wire.OrderPending && m.fleet[n.Name].Name == ""
	})
	for i := range o.Nodes {
		n, status := &o.Nodes[i], m.fleet[o.Nodes[i].Name]
		if n.Version = status.Version; n.State == wire.OrderPending {
			n.Stage = status.Stage
		}
		// A node that is at work, or that has to go back, need only be able to hear.
		hearing := n.State == wire.OrderWorking || o.State == wire.OrderReturning
		if status.State == wire.NodeLive || hearing && status.State == wire.NodeUnfit {
			n.Absent = time.Time{}
		} else if n.Absent.IsZero() {
			n.Absent = now
		}
	}
	slices.SortFunc(o.Nodes, func(a, b wire.NodeOrder) int { return cmp.Or(a.Stage-b.Stage, strings.Compare(a.Name, b.Name)) })
	return m
}

// currentPart returns the one node that has something to do, if any has, and what.
func currentPart(o *wire.FleetOrder) (node string, part wire.Order) {
	for _, n := range o.Nodes {
		switch {
		case o.Ended():
		case n.State == wire.OrderWorking:
			return n.Name, wire.Order{ID: o.ID, Kind: o.Kind, Binary: o.Binary}
		case n.State == wire.OrderReturning:
			return n.Name, wire.Order{ID: o.ID + "-back", Kind: o.Kind, Undoes: o.ID}
		}
	}
	return "", wire.Order{}
}

func (m *march) find(is func(wire.NodeOrder) bool) *wire.NodeOrder {
	if i := slices.IndexFunc(m.Nodes, is); i >= 0 {
		return &m.Nodes[i]
	}
	return nil
}

func (m *march) gone(n wire.NodeOrder, after time.Duration) bool {
	return !n.Absent.IsZero() && m.now.Sub(n.Absent) >= after
}

// absence says why a node is not live.
func (m *march) absence(name string) string {
	if status := m.fleet[name]; status.State == wire.NodeUnfit {
		return "it is unfit: " + status.Unfit
	}
	return "it is dead"
}

// hear takes a node's word on an order.
func (m *march) hear(name string, result wire.OrderResult) {
	clip := func(text string) string { return strings.ToValidUTF8(text[:min(len(text), wire.MaxOrderError)], "") }
	n := m.find(func(n wire.NodeOrder) bool { return n.Name == name })
	switch working, part := currentPart(m.FleetOrder); {
	case n == nil:
	case result.Trouble != "":
		if result.ID == m.ID && n.State == wire.OrderDone {
			m.stop(fmt.Sprintf("node %s turned unhealthy after its upgrade: %s", name, clip(result.Trouble)))
		}
	case name != working || result.ID != part.ID:
	case result.Working:
		n.Begun = true
	case result.Error != "":
		m.fail(n, clip(result.Error))
	case n.State == wire.OrderReturning:
		n.State = wire.OrderReturned
	default:
		n.State = wire.OrderDone
	}
}

func (m *march) fail(n *wire.NodeOrder, reason string) {
	if n.State != wire.OrderWorking {
		reason = "it could not be sent back: " + reason
	}
	n.State, n.Reason = wire.OrderFailed, reason
	m.stop("node " + n.Name + ": " + reason)
}

// stop turns the order round. The first reason stands.
func (m *march) stop(reason string) {
	if m.State == wire.OrderWorking {
		m.State, m.Reason, m.Until = wire.OrderReturning, reason, time.Time{}
	}
}

func (m *march) cancel() {
	if m.stop("an operator cancelled it"); m.Cancelled {
		m.State = wire.OrderCancelled
	}
	m.Cancelled = true
}

func (m *march) abandon(reason string) { m.State, m.Reason = wire.OrderFailed, reason }

// advance does all that is due.
func (m *march) advance() {
	if m.Ended() {
		return
	}
	busy := m.watchWork()
	if m.State == wire.OrderWorking && m.recheck() && !busy {
		m.forward()
	}
	if m.State == wire.OrderReturning && (!busy || m.Kind != wire.Upgrade) {
		m.backward()
	}
}

// watchWork reports whether a node is still at work.
func (m *march) watchWork() bool {
	n := m.find(func(n wire.NodeOrder) bool { return n.State == wire.OrderWorking || n.State == wire.OrderReturning })
	switch {
	case n == nil:
	case n.State == wire.OrderWorking && !n.Begun && m.gone(*n, absentFor):
		n.State = wire.OrderPending // it had died before its turn, unnoticed
	case m.gone(*n, absentAtWorkFor):
		m.fail(n, "it died while it was at work")
	case !n.Begun && m.now.Sub(n.Sent) > beginWithin:
		m.fail(n, "it did not take the order; see its log")
	case m.Kind == wire.Upgrade && m.now.Sub(n.Sent) > upgradeWithin:
		m.fail(n, "it did not finish in 30 minutes; see its log")
	default:
		return true
	}
	return false
}

// recheck reports whether every node that is done, and some node of every stage, is
// live. It stops the order where that has not been so for a while.
func (m *march) recheck() bool {
	sound := len(m.Nodes) > 0
	if !sound && m.now.Sub(m.Created) >= absentFor {
		if m.Standby {
			m.stop("there is no standby node; start one with `bulkhead node --standby`")
		} else {
			m.stop("there is no node; start one with `bulkhead node`")
		}
	}
	live, hope := map[int]bool{}, map[int]bool{}
	for _, n := range m.Nodes {
		live[n.Stage] = live[n.Stage] || n.Absent.IsZero()
		hope[n.Stage] = hope[n.Stage] || !m.gone(n, absentFor) || n.State == wire.OrderWorking
		if n.State == wire.OrderDone && !n.Absent.IsZero() {
			if sound = false; m.gone(n, absentFor) {
				m.stop(fmt.Sprintf("node %s did not stay live after its %s: %s", n.Name, m.Kind, m.absence(n.Name)))
			}
		}
	}
	for _, n := range m.Nodes {
		if sound = sound && live[n.Stage]; !hope[n.Stage] {
			m.stop(fmt.Sprintf("stage %d has no live node (%s: %s); start one, or remove those that are gone with `bulkhead forget`",
				n.Stage, n.Name, m.absence(n.Name)))
		}
	}
	return sound && m.State == wire.OrderWorking
}

func (m *march) forward() {
	next := m.find(func(n wire.NodeOrder) bool { return n.State == wire.OrderPending && !m.gone(n, absentFor) })
	if next == nil {
		m.finish()
		return
	}
	if !next.Absent.IsZero() { // it may yet come back, and the others of its stage need not wait
		stage := next.Stage
		next = m.find(func(n wire.NodeOrder) bool {
			return n.State == wire.OrderPending && n.Stage == stage && n.Absent.IsZero()
		})
	}
	if next != nil && (next.Stage <= m.Stage || m.baked()) {
		m.Stage, m.Until = max(m.Stage, next.Stage), time.Time{}
		next.State, next.Sent, next.Begun = wire.OrderWorking, m.now, false
	}
}

// baked reports whether every node that is done has reported after a whole bake.
func (m *march) baked() bool {
	if m.Until.IsZero() {
		m.Until = m.now.Add(m.bake)
	}
	return m.find(func(n wire.NodeOrder) bool {
		return n.State == wire.OrderDone && (m.now.Before(m.Until) || m.fleet[n.Name].Reported.Before(m.Until))
	}) == nil
}

func (m *march) finish() {
	for i := range m.Nodes {
		if n := &m.Nodes[i]; n.State == wire.OrderPending {
			n.State, n.Reason = wire.OrderSkipped, m.absence(n.Name)
		}
	}
	m.State, m.Until = wire.OrderDone, time.Time{}
}

// backward sends the upgraded nodes back, the latest first.
func (m *march) backward() {
	waiting := false
	for i := len(m.Nodes) - 1; i >= 0; i-- {
		switch n := &m.Nodes[i]; {
		case n.State == wire.OrderWorking: // a rebuild, which stops when the feed no longer names it
			n.State = wire.OrderCancelled
		case n.State != wire.OrderDone || m.Kind != wire.Upgrade:
		case n.Absent.IsZero():
			n.State, n.Sent, n.Begun = wire.OrderReturning, m.now, false
			return
		case m.gone(*n, absentFor):
			m.fail(n, m.absence(n.Name))
		default:
			waiting = true
		}
	}
	switch {
	case waiting:
	case m.Cancelled:
		m.State = wire.OrderCancelled
	default:
		m.State = wire.OrderFailed
	}
}
