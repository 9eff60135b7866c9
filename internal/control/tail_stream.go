package control

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// errorsKnown counts the errors that a stream remembers, so as to send none twice.
const errorsKnown = 4096

// OpenTail begins to watch a tenant on every node. The caller closes the tail. Given the same
// filters and query.Resume, which must not be empty, it takes the place of an earlier one.
func (s *Service) OpenTail(ctx context.Context, name string, query wire.TailQuery) (*Tail, error) {
	filter, problem := query.Compile()
	if problem != nil {
		if problem.Path != "" {
			problem.Path = "query." + problem.Path
		}
		return nil, invalid([]tenant.Problem{*problem})
	}
	t, err := s.newTail(ctx, wire.Watch{Tenant: name, Filter: filter, Recent: min(query.Recent, wire.MaxRecent)}, query.Resume)
	if err != nil {
		return nil, err
	}
	for _, node := range filter.Nodes {
		if t.fleet[node] == "" {
			return nil, refuse(Invalid, "query.node", "there is no node %q; check the name", node)
		}
	}
	return t, t.open(ctx)
}

// Stream calls send with the recent errors, and then with all that happens, and at least every
// wire.WatchEvery. It returns when send fails, ctx ends, or the tenant is deleted.
func (t *Tail) Stream(ctx context.Context, send func([]wire.TailEvent) error) error {
	if err := t.gather(ctx); err != nil {
		return err
	}
	seen, _ := simplelru.NewLRU[wire.RequestKey, struct{}](errorsKnown, nil) // fails only for a size below one
	teller, beat := teller{Tail: t, seen: seen, told: map[string]string{}}, time.NewTicker(wire.WatchEvery)
	defer beat.Stop()
	for events := append(teller.nodes(), wire.TailEvent{Type: wire.TailReady}); ; {
		if err := send(events); err != nil {
			return err
		}
		select {
		case <-t.waiting.Ready():
			events = teller.requests()
		case <-t.news:
			events = teller.nodes()
		case <-beat.C:
			// While the database is away, the tail goes on with the fleet as it was.
			life, err := t.survey(ctx, wire.WatchEvery/2)
			if _, gone := errors.AsType[*Refusal](err); gone || err == nil && life != t.Life {
				return send(append(teller.requests(), wire.TailEvent{Type: wire.TailEnd, Error: fmt.Sprintf("tenant %q has been deleted", t.Tenant)}))
			}
			events = teller.nodes()
		case <-t.resumed:
			return nil
		case <-t.s.closing:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// teller makes a stream's events.
type teller struct {
	*Tail
	seen *simplelru.LRU[wire.RequestKey, struct{}]
	// told has each node's state as the client knows it.
	told map[string]string
}

// repeated reports whether an error has been sent, and notes that it now has.
func (t *teller) repeated(r *wire.RequestRecord) bool {
	if r.Cause == "" {
		return false
	}
	defer t.seen.Add(r.Key(), struct{}{})
	return t.seen.Contains(r.Key())
}

func (t *teller) event(r *wire.RequestRecord) wire.TailEvent {
	t.disclose(r)
	return wire.TailEvent{Type: wire.TailRequest, Request: r}
}

// nodes returns the recent errors of nodes that have just attached, and then the changes of state.
func (t *teller) nodes() (events []wire.TailEvent) {
	nodes, firsts := t.roll()
	var recent []wire.RequestRecord
	for _, receipt := range firsts {
		recent = append(recent, receipt.Recent...)
	}
	recent = wire.Latest(recent, t.Recent)
	for i := range slices.Backward(recent) {
		if r := &recent[i]; !t.repeated(r) {
			r.Recent, events = true, append(events, t.event(r))
		}
	}
	for _, n := range nodes {
		// A second first receipt says that an agent or a worker has ended, perhaps with requests in hand.
		if _, anew := firsts[n.Name]; anew || t.told[n.Name] != n.State {
			t.told[n.Name], events = n.State, append(events, wire.TailEvent{Type: wire.TailNodeIs, Node: &n})
		}
	}
	return events
}

// requests returns all that are waiting, in the order in which they ended.
func (t *teller) requests() (events []wire.TailEvent) {
	dropped := 0
	for _, log := range t.waiting.Take(math.MaxInt) {
		for _, lane := range [...]wire.RequestLane{log.Served, log.Failed} {
			dropped += lane.Dropped
			for i := range lane.Lines {
				// A node of an earlier release may not know every filter.
				if r := &lane.Lines[i]; t.Filter.Selects(r) && !t.repeated(r) {
					events = append(events, t.event(r))
				}
			}
		}
	}
	slices.SortStableFunc(events, func(a, b wire.TailEvent) int { return a.Request.Ended().Compare(b.Request.Ended()) })
	if dropped > 0 {
		events = append(events, wire.TailEvent{Type: wire.TailDropped, Dropped: dropped})
	}
	return events
}
