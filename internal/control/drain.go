package control

import (
	"context"
	"slices"
	"strconv"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Steering is how the nodes, their drains and the DNS servers stand at one moment.
type Steering struct {
	Nodes []wire.NodeStatus
	wire.DrainList
}

// Steering reads all of them.
func (s *Service) Steering(ctx context.Context) (view Steering, err error) {
	err = s.store.Read(ctx, func(tx *store.Tx) (err error) {
		view, err = s.readSteering(tx)
		return err
	})
	return view, err
}

func (s *Service) readSteering(tx *store.Tx) (view Steering, err error) {
	if view.Nodes, err = tx.AllNodes(s.now()); err != nil {
		return view, err
	}
	drains, err := tx.Drains()
	if err != nil {
		return view, err
	}
	view.Items = make([]wire.Drain, len(drains))
	for i, d := range drains {
		d.Nodes = view.covered(d.DrainTarget)
		view.Items[i] = d
	}
	servers, err := tx.DNSServers(s.now())
	view.DNSServers = append([]wire.DNSServer{}, servers...)
	return view, err
}

func (v *Steering) covered(target wire.DrainTarget) []string {
	names := []string{}
	for i := range v.Nodes {
		if target.Covers(&v.Nodes[i]) {
			names = append(names, v.Nodes[i].Name)
		}
	}
	return names
}

// drainOf returns the drain of exactly that target, or nil.
func (v *Steering) drainOf(target wire.DrainTarget) *wire.Drain {
	if i := slices.IndexFunc(v.Items, func(d wire.Drain) bool { return d.DrainTarget == target }); i >= 0 {
		return &v.Items[i]
	}
	return nil
}

// resolve finds what a request names. A site whose nodes have all gone is known for as long as it is drained.
func (v *Steering) resolve(request wire.DrainRequest) (wire.DrainTarget, error) {
	var known, drained []wire.DrainTarget
	for _, kind := range []wire.DrainKind{wire.DrainNode, wire.DrainSite} {
		target := wire.DrainTarget{Kind: kind, Name: request.Name}
		switch {
		case request.Name == "", request.Kind != "" && request.Kind != kind:
		case v.drainOf(target) != nil:
			known, drained = append(known, target), append(drained, target)
		case len(v.covered(target)) > 0:
			known = append(known, target)
		}
	}
	switch {
	case request.Undo && len(drained) == 1:
		return drained[0], nil
	case len(known) == 1:
		return known[0], nil
	case len(known) > 1:
		return wire.DrainTarget{}, refuse(Invalid, "", "%q is both a node and a site; write %s or %s, or give the API a kind", request.Name, known[0], known[1])
	}
	return wire.DrainTarget{}, v.unknown(request.DrainTarget)
}

func (v *Steering) unknown(target wire.DrainTarget) error {
	var names []string
	for i := range v.Nodes {
		if target.Kind != wire.DrainSite {
			names = append(names, v.Nodes[i].Name)
		}
		if target.Kind != wire.DrainNode && v.Nodes[i].Site != "" {
			names = append(names, v.Nodes[i].Site)
		}
	}
	noun, fix := string(target.Kind), "`bulkhead status` lists them"
	if noun == "" {
		noun = "node or site"
	}
	if guess := tenant.Closest(target.Name, names); guess != "" {
		fix = "did you mean " + strconv.Quote(guess) + "?"
	}
	return refuse(NotFound, "", "there is no %s %q; %s", noun, target.Name, fix)
}

// leavesNone reports whether a target has a running node, and no healthy one could take its
// clients. DNS can send them only to a public address of their family. The standby fleet does not count.
func (v *Steering) leavesNone(target wire.DrainTarget) bool {
	down := map[string]bool{}
	for _, server := range v.DNSServers {
		for _, name := range server.Down {
			down[name] = down[name] || server.Live
		}
	}
	var takes, left int
	for i := range v.Nodes {
		switch n := &v.Nodes[i]; {
		case n.Standby > 0:
		case target.Covers(n):
			if n.State != wire.NodeDead {
				takes |= clientsOf(n)
			}
		case n.State == wire.NodeLive && !n.Drained && !down[n.Name]:
			left |= clientsOf(n)
		}
	}
	return takes&^left != 0
}

// clientsOf has a bit for each kind of client that a node can take.
func clientsOf(n *wire.NodeStatus) int {
	const balanced, byIPv4, byIPv6 = 1, 2, 4
	kinds := balanced
	node, _ := n.FleetNode()
	for _, address := range node.Addresses() {
		if address.Unmap().Is4() {
			kinds |= byIPv4
		} else {
			kinds |= byIPv6
		}
	}
	return kinds
}

// Drain begins or ends a drain. It waits for the nodes, if it is asked to, and not for DNS servers.
func (s *Service) Drain(ctx context.Context, request wire.DrainRequest) (change wire.DrainChange, err error) {
	// turned has the nodes that are now drained and were not, or the other way round.
	turned := map[string]bool{}
	err = s.store.Write(ctx, func(tx *store.Tx) error {
		before, err := s.readSteering(tx)
		if err != nil {
			return err
		}
		if change, err = s.changeDrain(tx, &before, request, ActorOf(ctx)); err != nil {
			return err
		}
		after, err := tx.AllNodes(s.now())
		for i := range after {
			n := &after[i]
			if turned[n.Name] = n.Drained != before.Nodes[i].Drained; request.Undo && n.Drained && change.Covers(n) {
				change.StillDrained = append(change.StillDrained, n.Name)
			}
		}
		return err
	})
	if err != nil || request.Wait == 0 || !change.Changed {
		return change, err
	}
	excused := func(node string) bool { return !turned[node] }
	d, err := s.awaitDelivery(ctx, change.Seq, request.Wait, func(node string, _ uint64) bool { return excused(node) })
	change.Unconfirmed = slices.DeleteFunc(d.unconfirmed, excused)
	return change, err
}

func (s *Service) changeDrain(tx *store.Tx, view *Steering, request wire.DrainRequest, actor Actor) (change wire.DrainChange, err error) {
	target, err := view.resolve(request)
	if err != nil {
		return change, err
	}
	stored := view.drainOf(target)
	change.Drain, change.Changed = wire.Drain{DrainTarget: target, Nodes: view.covered(target)}, (stored != nil) == request.Undo
	change.NoneLeft = !request.Undo && view.leavesNone(target)
	action := "drain"
	switch {
	case request.Undo:
		action, err = "undrain", tx.RemoveDrain(target)
	case stored != nil:
		change.Drain = *stored
	case change.NoneLeft && !request.Confirm:
		return change, refuse(Conflict, "", "draining %s %q would leave some or all of its clients with no healthy node; confirm that with --yes, or with confirm=true in the API", target.Kind, target.Name)
	default:
		change.Since, change.By = s.now().UTC(), actor.Name
		err = tx.AddDrain(change.Drain)
	}
	if err == nil && change.Changed {
		err = audit(tx, actor, action, target.String(), "nodes: "+strconv.Itoa(len(change.Nodes)))
	}
	if err != nil {
		return change, err
	}
	bearing, err := tx.Bearing()
	change.Seq = bearing.Seq
	return change, err
}

// drainedUnless returns whether the node that asks is drained, or nil if it knows or cannot be told.
func drainedUnless(tx *store.Tx, request wire.NoticeRequest) (*bool, error) {
	if request.Drained == nil {
		return nil, nil
	}
	drained, err := tx.Drained(request.Node, request.Site)
	if err != nil || drained == *request.Drained {
		return nil, err
	}
	return &drained, nil
}
