package control

import (
	"context"
	"crypto/rand"
	"math"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// Reports move an order. Each control also looks at it every orderTick, for what
	// no report announces, and looks for one when the store moves, or after idleOrderTick.
	orderTick     = 200 * time.Millisecond
	idleOrderTick = time.Minute
	// An order that no control has tended for abandonAfter is not taken up again:
	// it may have come back with an old backup.
	tendEvery    = time.Minute
	abandonAfter = 10 * time.Minute
)

// Order starts an upgrade or a rebuild.
func (s *Service) Order(ctx context.Context, request wire.OrderRequest) (wire.FleetOrder, error) {
	switch binary := request.Binary; {
	case request.Kind != wire.Upgrade && request.Kind != wire.Rebuild:
		return wire.FleetOrder{}, refuse(Invalid, "kind", "this is no kind of order; write upgrade or rebuild")
	case binary != "" && request.Kind != wire.Upgrade:
		return wire.FleetOrder{}, refuse(Invalid, "binary", "only an upgrade has a binary; leave it out")
	case binary != "" && !path.IsAbs(binary), len(binary) > wire.MaxBinaryPath, strings.ContainsRune(binary, 0):
		return wire.FleetOrder{}, refuse(Invalid, "binary", "this is no path on a node; give an absolute one, of %d bytes at most", wire.MaxBinaryPath)
	}
	now := time.Now().UTC()
	o := &store.Order{Tended: now, FleetOrder: wire.FleetOrder{
		ID: strings.ToLower(rand.Text()[:12]), OrderRequest: request, State: wire.OrderWorking, Created: now, Nodes: []wire.NodeOrder{},
	}}
	err := s.store.Write(ctx, func(tx *store.Tx) error {
		if running, err := tx.RunningOrder(); err != nil {
			return err
		} else if running != nil {
			return refuse(Conflict, "", "%s %s is under way, and orders go one at a time; wait for it, or run `bulkhead %[1]s --cancel`", running.Kind, running.ID)
		}
		if err := audit(tx, ActorOf(ctx), string(o.Kind), "order/"+o.ID, o.Binary); err != nil {
			return err
		}
		tx.Stir()
		return s.tend(tx, o, nil)
	})
	return o.FleetOrder, err
}

// GetOrder returns an order by its ID or wire.LatestOrder.
func (s *Service) GetOrder(ctx context.Context, id string) (order wire.FleetOrder, err error) {
	err = s.store.Read(ctx, func(tx *store.Tx) error {
		o, err := findOrder(tx, id)
		if err == nil {
			order = o.FleetOrder
		}
		return err
	})
	return order, err
}

func findOrder(tx *store.Tx, id string) (*store.Order, error) {
	o, err := tx.Order(id)
	if o == nil && err == nil {
		return nil, refuse(NotFound, "", "there is no such order; start one with `bulkhead upgrade` or `bulkhead rebuild`")
	}
	return o, err
}

// CancelOrder stops an order. An upgrade lets the node that is at work finish, and
// then goes back. Cancelled a second time, it ends where it is.
func (s *Service) CancelOrder(ctx context.Context, id string) (order wire.FleetOrder, err error) {
	err = s.store.Write(ctx, func(tx *store.Tx) error {
		o, err := findOrder(tx, id)
		if err != nil {
			return err
		}
		if o.Ended() {
			return refuse(Conflict, "", "%s %s has ended already, as %s; there is nothing to cancel", o.Kind, o.ID, o.State)
		}
		if err := audit(tx, ActorOf(ctx), "cancel", "order/"+o.ID, string(o.Kind)); err != nil {
			return err
		}
		err = s.tend(tx, o, (*march).cancel)
		order = o.FleetOrder
		return err
	})
	return order, err
}

// step applies event, which may be nil, and all that follows from it. It writes
// nothing, and reports whether there is anything to save.
func (s *Service) step(tx *store.Tx, o *store.Order, event func(*march)) (changed bool, err error) {
	nodes, err := tx.Nodes("", math.MaxInt32)
	if err != nil {
		return false, err
	}
	nodes = slices.DeleteFunc(nodes, func(n wire.NodeStatus) bool { return (n.Standby != 0) != o.Standby })
	before := o.FleetOrder
	before.Nodes = slices.Clone(before.Nodes)
	m := newMarch(&o.FleetOrder, nodes, time.Now().UTC(), s.options.Bake)
	if event != nil {
		event(m)
	}
	if time.Since(o.Tended) > abandonAfter {
		m.abandon("no control ran for ten minutes, so it was left where it stood; order it again")
	}
	m.advance()
	return !reflect.DeepEqual(before, o.FleetOrder) || time.Since(o.Tended) > tendEvery, nil
}

// tend is step, saved.
func (s *Service) tend(tx *store.Tx, o *store.Order, event func(*march)) error {
	oldNode, oldPart := currentPart(&o.FleetOrder)
	changed, err := s.step(tx, o, event)
	if err != nil || !changed && event != nil {
		return err
	}
	node, part := currentPart(&o.FleetOrder)
	if node != oldNode || part != oldPart {
		tx.Stir()
	}
	if o.Tended = time.Now(); o.Ended() {
		s.logger.Info("an order ended", "kind", o.Kind, "id", o.ID, "outcome", o.State, "reason", o.Reason)
		if err := audit(tx, Actor{}, "end", "order/"+o.ID, strings.TrimSpace(string(o.Kind)+" "+string(o.State)+". "+o.Reason)); err != nil {
			return err
		}
	}
	return tx.SaveOrder(o, node, part)
}

// keepOrdering moves orders from stage to stage, until ctx ends.
func (s *Service) keepOrdering(ctx context.Context) {
	for pace.Sleep(ctx, orderTick) {
		// A store that fails here fails the nodes' reports too, which say so.
		due, idle, moved := false, false, s.store.Moved()
		_ = s.store.Read(ctx, func(tx *store.Tx) error {
			o, err := tx.RunningOrder()
			if idle = o == nil && err == nil; o != nil && err == nil {
				due, err = s.step(tx, o, nil)
			}
			return err
		})
		if due {
			_ = s.store.Write(ctx, func(tx *store.Tx) error { return s.tendRunning(tx, nil) })
		}
		if idle {
			select {
			case <-ctx.Done():
			case <-moved:
			case <-time.After(idleOrderTick):
			}
		}
	}
}

func (s *Service) tendRunning(tx *store.Tx, event func(*march)) error {
	o, err := tx.RunningOrder()
	if o == nil || err != nil {
		return err
	}
	return s.tend(tx, o, event)
}

// ordersFor returns what a node is to carry out now. Every page of the feed asks.
func ordersFor(tx *store.Tx, node string, _ int) ([]wire.Order, error) {
	return tx.OrdersFor(node, time.Now().Add(-abandonAfter))
}

// recordOrders takes the part of a node's report that bears on orders.
func (s *Service) recordOrders(tx *store.Tx, node string, report *wire.Report) error {
	if len(report.Orders) == 0 {
		return nil
	}
	return s.tendRunning(tx, func(m *march) {
		for _, result := range report.Orders {
			m.hear(node, result)
		}
	})
}
