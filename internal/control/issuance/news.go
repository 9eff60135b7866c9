package issuance

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/acme/schedule"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	eventsMark = "events"
	// announceMark, and a tenant, hold the earliest time at which nodes are told of its certificates again.
	announceMark = "announce "
	// Nodes build a tenant's whole image each time, so the pause is announcePause for each of its hosts, up to announceHosts.
	announcePause = time.Millisecond
	announceHosts = 20_000
	summaryEvery  = 10 * time.Second
)

// eventRate keeps the webhook's outbox free for incidents. Past it, events are only counted.
var eventRate = schedule.Rate{Count: 150, Per: 5 * time.Minute}

// news is an event about a host.
type news struct {
	host  string
	event wire.Event
	held  bool
}

func (b *batch) tell(i *store.Issuance, kind, text string) {
	b.news = append(b.news, news{host: i.Host, event: wire.Event{Type: kind, Tenant: i.Tenant, Text: text}})
}

// tellOnce tells of a trouble, unless the host has had it since its last certificate.
func (b *batch) tellOnce(i *store.Issuance, kind, trouble, text string) {
	if !slices.Contains(i.Progress.Told, trouble) {
		i.Progress.Told = append(i.Progress.Told, trouble)
		b.tell(i, kind, text)
	}
}

func (b *batch) sendNews() error {
	if len(b.news) == 0 {
		return nil
	}
	spent, err := b.tx.Mark(eventsMark)
	for n := 0; n < len(b.news) && err == nil; n++ {
		item, rank := &b.news[n], schedule.Bulk
		if item.event.Type == wire.EventFailed {
			rank = schedule.Renewal
		}
		if item.held = eventRate.Opens(spent.Ends, rank).After(b.now); !item.held {
			spent.Ends, err = eventRate.Spend(spent.Ends, b.now), b.Tell(b.tx, item.host, item.event)
		}
	}
	if err != nil {
		return err
	}
	return b.tx.SetMark(eventsMark, spent)
}

func (b *batch) logNews() {
	for _, item := range b.news {
		switch kind := item.event.Type; {
		case item.held:
			b.untold[kind]++
		case kind == wire.EventFailed || kind == wire.EventWaiting:
			b.Logger.Warn(item.event.Text, "tenant", item.event.Tenant)
		default:
			b.Logger.Info(item.event.Text, "tenant", item.event.Tenant)
		}
	}
}

// summarise tells of the events that were held back.
func (e *Engine) summarise(ctx context.Context) {
	var counts []string
	for _, kind := range slices.Sorted(maps.Keys(e.untold)) {
		counts = append(counts, fmt.Sprint(e.untold[kind], " ", strings.TrimPrefix(kind, "certificate.")))
	}
	event := wire.Event{Type: wire.EventSummary, Text: "Further certificates: " + strings.Join(counts, ", ") + ". `bulkhead certs` lists them."}
	if e.Store.Write(ctx, func(tx *store.Tx) error { return e.Tell(tx, "", event) }) == nil {
		e.Logger.Info(event.Text)
		clear(e.untold)
	}
}

// announce has nodes read a tenant's certificates again: now or, if they have lately, in its turn.
func announce(tx *store.Tx, name string, now time.Time) error {
	next, err := tx.Mark(announceMark + name)
	if err != nil {
		return err
	}
	if next.Ends.After(now) {
		return tx.AskTurn(name, store.LaneAnnounce, next.Ends)
	}
	hosts, err := tx.CountIssuances(name, announceHosts)
	if err == nil && hosts > 1 {
		err = tx.SetMark(announceMark+name, store.Mark{Ends: now.Add(time.Duration(hosts) * announcePause)})
	}
	if err != nil {
		return err
	}
	return tx.Relog(name)
}

func (r *round) announceDue() error {
	turns, err := r.tx.Turns(store.LaneAnnounce, batchWrites)
	for n := 0; n < len(turns) && err == nil && !turns[n].Due.After(r.now); n++ {
		if err = r.tx.EndTurn(turns[n].Tenant, store.LaneAnnounce, r.now); err == nil {
			err = announce(r.tx, turns[n].Tenant, r.now)
		}
	}
	return err
}
