// Package shield judges the releases that a node serves, and takes out the bad ones.
//
// It needs only the board and the node's store, so it works with control unreachable.
// Its evidence is generic: requests' outcomes, exits, loads and breadcrumbs. It never
// removes a tenant, and never faults a release that is known to be good. The policy,
// in gate.go, recheck.go and blame.go, is pure; the rest gathers evidence and acts.
// crash.go leaves to the guard the crashes that tenants' requests explain.
package shield

import (
	"context"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// The shield looks every busyLook while a release is in question, and otherwise
	// every idleLook. It rests for at least restFactor times as long as a look took.
	busyLook   = 50 * time.Millisecond
	idleLook   = 250 * time.Millisecond
	restFactor = 10
	// eagerFor is how long after a commit it looks often.
	eagerFor = 3 * time.Second
	// These hold until control has given its own.
	defaultBake = 10 * time.Second
	defaultSoak = 10 * time.Minute

	never = board.Time(math.MaxInt64)
)

// Shield runs in the agent. It is safe for concurrent use.
type Shield struct {
	child   *node.Child
	vitals  *board.Vitals
	store   *store.Store
	writing sync.Locker
	ledger  *ledger
	checks  *checker
	courses courses
	rulings *board.Follower[wire.Rulings]
	pid     int
	started board.Time

	bake, soak atomic.Int64 // time.Duration
	committed  atomic.Int64 // board.Time
	// news says that there is something to report at once.
	news atomic.Bool
	wake chan struct{}

	// looking guards the rest. It is taken before writing.
	looking sync.Mutex
	slots   []slot
	watched map[string]*watch
	// trials has nil for a tenant whose trial is yet to be opened.
	trials  map[*watch]*trial
	crashes crashes
	// holding is the releases held at the last look.
	holding []wire.Hold
	// unfinished are refused releases that could not be taken out of the store.
	unfinished []wire.Failure
	retrying   bool

	surveys                          int
	surveyed, recentSaved, recentDue board.Time
}

// New is the first thing that an agent does, before it reads any image: if the
// agent has been crashing since a change, New undoes that change. The shield holds
// writing while it writes to the store.
func New(child *node.Child, tenants *store.Store, writing sync.Locker) *Shield {
	s := &Shield{
		child: child, vitals: &child.Board.Vitals, store: tenants, writing: writing, pid: os.Getpid(),
		wake: make(chan struct{}, 1), watched: map[string]*watch{}, trials: map[*watch]*trial{}, recentDue: never,
		courses: courses{of: map[string]course{}}, crashes: crashes{templates: map[string]board.Time{}},
		rulings: board.Follow[wire.Rulings](&child.Board.Rulings), started: board.Now(),
	}
	s.checks = &checker{network: child.Network(new(board.Counters)), turns: make(chan struct{}, checksAtOnce), finished: s.lookSoon}
	s.Configure(defaultBake, defaultSoak)
	var unheard []wire.Failure
	s.ledger, unheard = openLedger(tenants)
	s.takeOut(unheard, toPrevious)
	s.endAgentLoop()
	return s
}

// Run watches until ctx ends. It calls news when it has something to report at once.
func (s *Shield) Run(ctx context.Context, news func()) {
	var keepers sync.WaitGroup
	keepers.Go(func() { s.keepSeals(ctx) })
	for timer := time.NewTimer(0); ; {
		select {
		case <-ctx.Done():
			s.stop()
			keepers.Wait() // not deferred: a panic must end the agent, and not leave it hanging
			return
		case <-s.wake:
		case <-timer.C:
		}
		s.looking.Lock()
		began, pause := board.Now(), pace.Until(idleLook)
		s.look()
		if len(s.holding)+len(s.crashes.held) > 0 || began.Sub(board.Time(s.committed.Load())) < eagerFor {
			pause = busyLook
		}
		if began.Sub(s.surveyed) >= surveyEvery {
			s.surveyed = began
			s.survey(began)
			s.retry()
			s.ledger.save()
		}
		s.looking.Unlock()
		if s.news.Swap(false) {
			news()
		}
		timer.Reset(max(pause, min(restFactor*board.Now().Sub(began), surveyEvery)))
	}
}

// stop leaves the next start what it needs.
func (s *Shield) stop() {
	s.looking.Lock()
	defer s.looking.Unlock()
	s.discover()
	now := board.Now()
	if s.survey(now); s.recentDue != never {
		s.saveRecent(now)
	}
	s.ledger.save()
}

func (s *Shield) lookSoon() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// look judges all the evidence that there is, and acts on it.
func (s *Shield) look() {
	exits := s.vitals.Exits.After(s.crashes.seen) // first, so that the loads before them are found
	s.takeOut(s.discover(), toPrevious)
	s.noteCrashes(exits)
	s.judgeCrashes(board.Now())
	s.takeOut(s.judgeTrials(board.Now()), toPrevious)
	held := len(s.holding)
	s.holding = s.holding[:0]
	for _, a := range s.crashes.held {
		if s.mayBeRolling(a) {
			s.holding = append(s.holding, wire.Hold{TenantRelease: a.name, Reason: "a worker crashed with it loaded, and the shield has yet to clear it"})
		}
	}
	for _, t := range s.trials {
		if t.doubt != "" {
			s.holding = append(s.holding, wire.Hold{TenantRelease: t.name, Reason: t.doubt})
		}
	}
	if len(s.holding) != held {
		s.news.Store(true)
	}
}

func (s *Shield) retry() {
	unfinished := s.unfinished
	s.unfinished, s.retrying = nil, true
	s.takeOut(unfinished, toPrevious)
	s.retrying = false
}

// Configure gives the shield the Bake and Soak of the latest page of the feed.
func (s *Shield) Configure(bake, soak time.Duration) {
	if s.bake.Store(int64(bake)); soak > 0 {
		s.soak.Store(int64(soak))
	}
}

// Handling records on the board that the agent is working on a release, until done
// is called. If the agent keeps dying there, the shield comes to refuse that release.
func (s *Shield) Handling(release wire.TenantRelease) (done func()) {
	return s.vitals.Handling.Begin(s.pid, board.Task{Tenant: release.Name, Release: release.Release})
}

// Committing is called, with writing held, just before these releases begin to serve.
func (s *Shield) Committing(releases []wire.TenantRelease) {
	s.ledger.pardon(releases)
	s.committed.Store(int64(board.Now()))
}

// Refuses returns the failure of a release that the shield has taken out, and that
// control has yet to hear of. The agent must not put such a release back.
func (s *Shield) Refuses(release wire.TenantRelease) (wire.Failure, bool) {
	return s.ledger.refuses(release)
}

// Judge runs the gates now, and appends to the report's Failures, Holding, Soaked,
// Used and Notices. Call heard once control has answered that report. The caller
// must not hold writing.
func (s *Shield) Judge(report *wire.Report) (heard func()) {
	s.looking.Lock()
	defer s.looking.Unlock()
	s.look()
	s.news.Store(false)
	report.Holding = append(report.Holding, s.holding...)
	return s.ledger.fill(report)
}
