package control

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"maps"
	"slices"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// askOnce returns the receipts that come in time, by node, and the nodes that gave none. Where
// no node but the one to skip could answer, it asks nobody.
func (t *Tail) askOnce(ctx context.Context, skip string) (map[string]wire.WatchReceipt, []wire.TailNode, error) {
	if delete(t.fleet, skip); t.awaitsAny() {
		if err := t.open(ctx); err != nil {
			return nil, nil, err
		}
		defer t.Close()
		if err := t.gather(ctx); err != nil {
			return nil, nil, err
		}
	}
	nodes, receipts := t.roll()
	delete(receipts, skip)
	return receipts, slices.DeleteFunc(nodes, func(n wire.TailNode) bool { return n.State == wire.TailAttached }), nil
}

// Ask puts a question about a tenant to every node. It returns the answers that come within a
// moment, by node, and the nodes that gave none.
func (s *Service) Ask(ctx context.Context, question, tenant string) (map[string]json.RawMessage, []wire.TailNode, error) {
	t, err := s.newTail(ctx, wire.Watch{Tenant: tenant, Question: question, Once: true}, rand.Text())
	if err != nil {
		return nil, nil, err
	}
	receipts, missing, err := t.askOnce(ctx, "")
	answers := map[string]json.RawMessage{}
	for _, node := range slices.Sorted(maps.Keys(receipts)) {
		if answer := receipts[node].Answer; len(answer) > 0 {
			answers[node] = answer
		} else {
			missing = append(missing, wire.TailNode{Name: node, State: wire.TailOutdated})
		}
	}
	return answers, missing, err
}

// RecentErrors returns a tenant's latest edge errors on the whole fleet and, with all, the other
// statuses of 500 or more too. The local node may be nil. Its edge errors need no agent.
func (s *Service) RecentErrors(ctx context.Context, tenant string, all bool, local wire.LocalNode) (wire.ErrorList, error) {
	t, err := s.newTail(ctx, wire.Watch{Tenant: tenant, Recent: wire.MaxRecent, EdgeOnly: !all, Once: true}, rand.Text())
	if err != nil {
		return wire.ErrorList{}, err
	}
	items, own := []wire.EdgeError{}, ""
	if local != nil && !all {
		own = local.Describe().Name
		items = slices.DeleteFunc(append(items, local.RecentErrors(tenant)...), func(e wire.EdgeError) bool { return !e.Concerns(t.Life) })
		tameRequests(items, own)
	}
	receipts, missing, err := t.askOnce(ctx, own)
	for _, receipt := range receipts {
		items = append(items, receipt.Recent...)
	}
	items = wire.Latest(items, wire.MaxRecent)
	for i := range items {
		t.disclose(&items[i])
	}
	return wire.ErrorList{Items: items, Missing: missing}, err
}
