package control

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/bulkhead/bulkhead/internal/sandbox/backlog"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// This file keeps the fleet's watches. They are never stored: each control has its own in
// memory, and on PostgreSQL tells the others.

const (
	// Tails and questions are counted apart. Of each, operators may have staffWatches, and so may readers.
	staffWatches = 64
	// One tenant's tokens may have tenantWatches, and all tenants' allTenantsWatches. Past half of
	// that a tenant gets only one, so a few tenants cannot take them all.
	tenantWatches     = 8
	allTenantsWatches = 256
	// Each new watch makes every node ask again. So a caller opens openRate a second, and waits
	// for up to openPatience.
	openRate, openBurst = 10, 20
	openPatience        = 2 * time.Second
	// And each node answers, perhaps across the bus. So a tenant's counts once for every nodesPerOpening.
	nodesPerOpening = 10
)

// settling reports whether control has only just started, and may not have heard of every watch yet.
func (s *Service) settling() bool { return time.Since(s.opened) < wire.WatchEvery+time.Second }

// claim is a watch, and whose limit it counts against.
type claim struct {
	wire.Watch
	Scope wire.Scope `json:"scope"`
}

type watchState struct {
	// id is this control's, on the bus.
	id string
	// abroad has the requests of other controls' watches.
	abroad *backlog.Requests
	// post has a token when there is something else for the bus.
	post    chan struct{}
	openers *lru.Cache[Actor, *rate.Limiter]
	fleet   atomic.Pointer[fleetReading]

	mu sync.Mutex
	// own is by the watch's ID, and others by the control's.
	own    map[string]*Tail
	others map[string]hearsay
	// had has the IDs of its own, even those that have ended, while control is settling.
	had map[string]bool
	// receipts are for other controls' watches.
	receipts []wire.WatchRequest
	// With each new watch tag changes, and news is closed. One that ends can wait until nodes next ask.
	tag  string
	news chan struct{}
}

type hearsay struct {
	claims []claim
	at     time.Time
}

func newWatchState() *watchState {
	openers, _ := lru.New[Actor, *rate.Limiter](keptRations) // the size is valid
	return &watchState{
		id: rand.Text(), abroad: backlog.NewRequests(abroadRoom), post: make(chan struct{}, 1), openers: openers,
		own: map[string]*Tail{}, had: map[string]bool{}, others: map[string]hearsay{}, tag: rand.Text(), news: make(chan struct{}),
	}
}

// claims returns the whole fleet's, the operators' first. The caller holds mu.
func (w *watchState) claims() (all []claim) {
	maps.DeleteFunc(w.others, func(_ string, h hearsay) bool { return time.Since(h.at) > wire.WatchLease })
	for _, t := range w.own {
		all = append(all, t.claim)
	}
	for _, h := range w.others {
		all = append(all, h.claims...)
	}
	rank := map[wire.Scope]int{wire.ScopeReadOnly: 1, wire.ScopeTenant: 2}
	slices.SortFunc(all, func(a, b claim) int { return cmp.Or(rank[a.Scope]-rank[b.Scope], cmp.Compare(a.Turn, b.Turn)) })
	return all
}

// renew has nodes answered at once. The caller holds mu.
func (w *watchState) renew() {
	close(w.news)
	w.tag, w.news = rand.Text(), make(chan struct{})
}

func nudge(token chan<- struct{}) {
	select {
	case token <- struct{}{}:
	default:
	}
}

// pace waits until the caller may open another watch. A tenant's tokens share one rate.
func (w *watchState) pace(ctx context.Context, nodes int) error {
	who, cost := ActorOf(ctx), 1
	if who.Tenant != "" {
		who, cost = Actor{Tenant: who.Tenant}, min(1+(nodes-1)/nodesPerOpening, openRate)
	}
	w.openers.ContainsOrAdd(who, rate.NewLimiter(openRate, openBurst))
	limiter, ok := w.openers.Get(who)
	patient, cancel := context.WithTimeout(ctx, openPatience)
	defer cancel()
	if ok && limiter.WaitN(patient, cost) != nil {
		return cmp.Or[error](ctx.Err(), refuse(TooOften, "", "this token asks the nodes too often; the limit is %d a second", openRate/cost))
	}
	return nil
}

// add takes a tail in, if the limits allow, and ends the one that it resumes.
func (w *watchState) add(t *Tail) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := t.fitsBeside(w.claims()); err != nil {
		return err
	}
	if earlier := w.own[t.ID]; earlier != nil {
		close(earlier.resumed)
	}
	if w.own[t.ID] = t; t.s.settling() {
		w.had[t.ID] = true
	}
	w.renew()
	nudge(w.post)
	return nil
}

func (c *claim) fitsBeside(others []claim) error {
	var ofScope, ofTenant int
	for i := range others {
		if o := &others[i]; o.Scope == c.Scope && o.Once == c.Once && o.ID != c.ID {
			if ofScope++; o.Tenant == c.Tenant {
				ofTenant++
			}
		}
	}
	what, fix := "tails", "end one"
	if c.Once {
		what, fix = "questions to the nodes", "try again in a moment"
	}
	switch {
	case c.Scope != wire.ScopeTenant && ofScope >= staffWatches:
		return refuse(TooOften, "", "tokens of this scope have %d %s open, which is the limit; %s", ofScope, what, fix)
	case c.Scope != wire.ScopeTenant:
	case ofTenant >= tenantWatches, ofTenant > 0 && ofScope >= allTenantsWatches/2:
		return refuse(TooOften, "", "the tenant has %d %s open, and can have no more at present; %s", ofTenant, what, fix)
	case ofScope >= allTenantsWatches:
		return refuse(TooOften, "", "the fleet has no room for more %s; try again later", what)
	}
	return nil
}

func (w *watchState) remove(t *Tail) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.own[t.ID] == t {
		delete(w.own, t.ID)
	}
}

// Watches takes a node's receipts, and returns the watches. It waits for up to wait until there
// is a new one, but while there are any, only until they are to be renewed.
func (s *Service) Watches(ctx context.Context, request wire.WatchRequest, wait time.Duration) (wire.WatchSet, error) {
	if err := checkNodeName(request.Node); err != nil {
		return wire.WatchSet{}, err
	}
	s.watches.takeReceipts(request, true)
	set, news := s.watchSet()
	if set.Tag != request.Tag {
		return set, nil
	}
	// A node with receipts has watches, which may have ended.
	if set.Partial || len(set.Items)+len(request.Receipts) > 0 {
		wait = min(wait, wire.WatchEvery)
	}
	select {
	case <-news:
	case <-time.After(min(wait, wire.MaxWait)):
	case <-s.closing:
	case <-ctx.Done():
	}
	set, _ = s.watchSet()
	return set, ctx.Err() // the tails of a control that is stopping have not ended
}

func (s *Service) watchSet() (wire.WatchSet, <-chan struct{}) {
	w := s.watches
	w.mu.Lock()
	defer w.mu.Unlock()
	set, claims := wire.WatchSet{Tag: w.tag, Partial: s.settling()}, w.claims()
	for i := range claims {
		set.Items = append(set.Items, claims[i].Watch)
	}
	return set, w.news
}

// takeReceipts gives each to its tail. With passOn, the rest go to the other controls.
func (w *watchState) takeReceipts(request wire.WatchRequest, passOn bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	rest := wire.WatchRequest{Node: request.Node}
	for _, receipt := range request.Receipts {
		if t := w.own[receipt.Watch]; t != nil && t.Turn == receipt.Turn {
			t.takeReceipt(request.Node, receipt)
		} else {
			rest.Receipts = append(rest.Receipts, receipt)
		}
	}
	if passOn && len(w.others) > 0 && len(rest.Receipts) > 0 && len(w.receipts) < maxReceiptsWaiting {
		w.receipts = append(w.receipts, rest)
		nudge(w.post)
	}
}

// TakeRequests accepts what a node's watches have selected. It waits for nobody.
func (s *Service) TakeRequests(batch wire.RequestBatch) error {
	if err := checkNodeName(batch.Node); err != nil {
		return err
	}
	w := s.watches
	w.mu.Lock()
	defer w.mu.Unlock()
	known := map[string]bool{}
	for _, c := range w.claims() {
		known[c.ID] = true
	}
	if s.settling() && slices.ContainsFunc(batch.Logs, func(log wire.WatchLog) bool { return !known[log.Watch] && !w.had[log.Watch] }) {
		return ErrSettling
	}
	if s.logs.repeated(backlog.Clip(batch.ID, maxLabel)) {
		return nil
	}
	for _, log := range batch.Logs {
		tameRequests(log.Served.Lines, batch.Node)
		tameRequests(log.Failed.Lines, batch.Node)
		if t := w.own[log.Watch]; t != nil {
			t.waiting.Add(log)
		} else if known[log.Watch] {
			w.abroad.Add(log)
		}
	}
	return nil
}

// tameRequests brings records within their limits, whatever the node has sent.
func tameRequests(records []wire.RequestRecord, node string) {
	for i := range records {
		records[i].Node = node
		backlog.ClipRequest(&records[i])
	}
}

func checkNodeName(name string) error {
	if name == "" || len(name) > maxName {
		return refuse(Invalid, "node", "give the node's name, in up to %d bytes", maxName)
	}
	return nil
}
