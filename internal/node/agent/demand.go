package agent

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// A filling node looks up hosts every fillingSpacing at most, with fillingLookups
	// under way. Each takes all that are wanted, up to wire.MaxLookups, so unknown
	// hosts share a request with real ones and do not queue before them.
	fillingSpacing = 10 * time.Millisecond
	fillingLookups = 8
	// A full node looks up the hosts that it lacks only in case a link is lost.
	checkingSpacing = 250 * time.Millisecond

	// How long each kind of answer lasts.
	checkedFor     = 2 * time.Second
	unavailableFor = 500 * time.Millisecond
	comingFor      = 100 * time.Millisecond
	lookingFor     = 2 * urgentTimeout

	// rememberedHosts bounds the hosts that stay checked while control is away.
	rememberedHosts = 1 << 14
	// Clients cannot have a refused release tasted again for refusedFor.
	refusedFor         = time.Minute
	rememberedRefusals = 1 << 12
)

// desk answers the board's requests for hosts.
type desk struct {
	*agent
	mu sync.Mutex
	// covered holds hosts that control has said have no tenant of their own.
	covered *simplelru.LRU[string, struct{}]
	refused *simplelru.LRU[wire.TenantRelease, time.Time]
}

func (a *agent) answerDemand(ctx context.Context) {
	d := &desk{agent: a}
	d.covered, _ = simplelru.NewLRU[string, struct{}](rememberedHosts, nil)
	d.refused, _ = simplelru.NewLRU[wire.TenantRelease, time.Time](rememberedRefusals, nil)
	for turns := make(chan struct{}, fillingLookups); ctx.Err() == nil; {
		turns <- struct{}{}
		hosts := a.Board.Demand.Hosts.Take(ctx, wire.MaxLookups, idlePatience)
		if len(hosts) == 0 {
			<-turns
			continue
		}
		for _, host := range hosts {
			d.tell(host, board.Awaited, lookingFor)
		}
		a.tasks.Go(func() {
			held := d.lookUp(ctx, hosts)
			<-turns
			held()
		})
		if a.Board.Demand.Filling() {
			pace.Sleep(ctx, fillingSpacing)
		} else {
			pace.Sleep(ctx, checkingSpacing)
		}
	}
}

func (d *desk) tell(host string, answer board.Answer, lasts time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.Board.Demand.Tell(host, answer, lasts)
}

// postpone keeps the clients of hosts waiting, and has them ask again shortly.
func (d *desk) postpone(hosts ...string) {
	for _, host := range hosts {
		d.tell(host, board.Awaited, comingFor)
	}
}

// giveUp answers for hosts that could not be had. A wildcard keeps those that it has been serving.
func (d *desk) giveUp(hosts []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, host := range hosts {
		if d.covered.Contains(host) {
			d.Board.Demand.Tell(host, board.Checked, checkedFor)
		} else {
			d.Board.Demand.Tell(host, board.Unavailable, unavailableFor)
		}
	}
}

// lookUp answers for hosts. It leaves to rest those that wait for a slow verdict.
func (d *desk) lookUp(ctx context.Context, hosts []string) (rest func()) {
	history, end := d.ledger.beginLookup()
	defer end()
	// Only the control of `run` can have tenants that it has yet to read.
	wasSettled := d.settled.Load() || d.inFleet()
	result, items, err := d.ask(ctx, wire.Lookup{Hosts: hosts}, history, urgentTimeout)
	if err != nil {
		d.giveUp(hosts)
		return func() {}
	}
	filling, settled := d.Board.Demand.Filling(), result.Settled || wasSettled
	items = slices.DeleteFunc(items, func(it *item) bool {
		it.thrifty = true
		return !filling && d.servesAnother(it)
	})
	switch err := d.take(ctx, slices.DeleteFunc(slices.Clone(items), d.wasRefused)); {
	case errors.Is(err, errOutdated):
		d.postpone(hosts...)
		return func() {}
	case err != nil:
		d.giveUp(hosts)
		return func() {}
	}
	claims := claimsOf(items)
	var slow []string
	for _, host := range hosts {
		switch it := claims.of(host); {
		case slices.Contains(result.Coming, host):
			d.postpone(host)
		case it != nil && it.hold != nil:
			slow = append(slow, host)
		default:
			d.answer(host, claims, settled)
		}
	}
	return func() {
		if awaitHolds(ctx, items) != nil {
			return
		}
		d.noteRefusals(items)
		for _, host := range slow {
			d.answer(host, claims, settled)
		}
	}
}

func (d *desk) wasRefused(it *item) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	when, ok := d.refused.Get(it.release())
	return ok && time.Since(when) < refusedFor
}

func (d *desk) noteRefusals(items []*item) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, it := range items {
		if it.outcome() != nil {
			d.refused.Add(it.release(), time.Now())
		}
	}
}

// servesAnother reports whether the node serves another release of an item's tenant.
// On a full node, it is for the log to change that.
func (d *desk) servesAnother(it *item) bool {
	if !store.ValidName(it.Name) {
		return true
	}
	_, img, err := d.readImage(it.Name)
	return err == nil && string(img.Release()) != it.Release
}

// answer tells what a lookup has found, once all that it found has been settled.
func (d *desk) answer(host string, claims claims, settled bool) {
	it := claims.of(host)
	if claims[host] == nil {
		d.dropDeadLink(host)
	}
	switch lacking := it != nil && !d.store.Holds(it.Name); {
	case lacking && (it.outcome() != nil || d.wasRefused(it)):
		d.tell(host, board.Unavailable, checkedFor)
	case lacking: // a replay or a later word has overtaken the lookup
		d.postpone(host)
	case !settled: // its tenant may be in a file that control has yet to read
		d.tell(host, board.Unavailable, comingFor)
	default:
		d.tell(host, board.Checked, checkedFor)
		if it != nil && claims[host] == nil {
			d.mu.Lock()
			d.covered.Add(host, struct{}{})
			d.mu.Unlock()
		}
	}
}

// dropDeadLink removes the link of a host that control gives to no tenant, if it
// leads to no image. A tenant whose image was lost leaves such links when it goes.
func (d *desk) dropDeadLink(host string) {
	dead := func() (string, bool) {
		owner, err := d.store.Owner(host)
		return owner, err != nil || owner != "" && !d.store.Holds(owner) && !d.ledger.isStray(owner)
	}
	if _, is := dead(); !is {
		return
	}
	d.writing.Lock()
	defer d.writing.Unlock()
	if owner, is := dead(); is {
		_ = d.store.Unlink(host, owner, d.Board) // tried again when the host is next asked for
	}
}
