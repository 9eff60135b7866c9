package examine

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
)

const (
	// readEvery spaces out the readings of memory, each of which costs about 2 µs.
	readEvery = 200 * time.Microsecond
	// An examination ends early once memory has grown by overwhelming.
	overwhelming = 64 << 20
	// maxRunning bounds the pieces of work among which one growth is divided.
	maxRunning = 32
	// reported is how many tenants a Usage has by CPU, and again by memory.
	reported = 8
	// An ordinary request takes under requestCPU, and samplePeriod is the profile's.
	requestCPU   = 100 * time.Microsecond
	samplePeriod = 10 * time.Millisecond
)

// ledger is the record of one examination.
//
// Growth goes to the work that is in a running phase. With none, something ran that no
// breadcrumb shows, such as a child goroutine. That growth is vague: it goes to the
// work just before and just after it, and in part to whoever's goroutines ran most.
type ledger struct {
	resident func() int64

	mu       sync.Mutex
	accounts map[string]*account
	running  []piece
	// last is whose work began or ended last.
	last *account
	// Only growth past the highest reading counts, so that memory which comes and goes does not add up.
	first, highest int64
	readAt         board.Time
	// vague is all the vague growth, anybody's or not.
	vague int64
}

type account struct {
	board.TenantUsage
	vague int64
}

type piece struct {
	account *account
	crumb   *board.Crumb
}

func newLedger(resident func() int64) *ledger {
	now := resident()
	return &ledger{resident: resident, accounts: map[string]*account{}, first: now, highest: now}
}

func (l *ledger) account(tenant string) *account {
	a := l.accounts[tenant]
	if a == nil {
		a = &account{TenantUsage: board.TenantUsage{Tenant: tenant}}
		l.accounts[tenant] = a
	}
	return a
}

func (l *ledger) count(label *Label) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if a := l.account(label.tenant); label.handshake {
		a.Handshakes++
	} else {
		a.Requests++
	}
}

func (l *ledger) begin(tenant string, crumb *board.Crumb, now board.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.read(now, nil)
	if l.last = l.account(tenant); crumb != nil && len(l.running) < maxRunning {
		l.running = append(l.running, piece{l.last, crumb})
	}
}

func (l *ledger) end(tenant string, crumb *board.Crumb, now board.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.account(tenant)
	l.read(now, a)
	l.last, l.running = a, slices.DeleteFunc(l.running, func(p piece) bool { return p.crumb == crumb })
}

// look takes a reading, and reports whether there is no need to go on.
func (l *ledger) look(now board.Time) (enough bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.read(now, nil)
	return l.highest-l.first >= overwhelming
}

// read divides the growth since the last reading. ending, if not nil, has just run.
func (l *ledger) read(now board.Time, ending *account) {
	if now.Sub(l.readAt) < readEvery {
		return
	}
	l.readAt = now
	l.running = slices.DeleteFunc(l.running, func(p piece) bool { return p.crumb.Phase().Waits() })
	grew := max(l.resident()-l.highest, 0)
	l.highest += grew
	for _, p := range l.running {
		p.account.Grew += grew / int64(len(l.running))
	}
	if len(l.running) > 0 {
		return
	}
	if l.vague += grew; l.last != nil || ending != nil {
		cmp.Or(l.last, ending).vague += grew / 2
		cmp.Or(ending, l.last).vague += grew - grew/2
	}
}

// conclude fills in the tenants of a Usage.
func (l *ledger) conclude(usage *board.Usage, samples []sample) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range samples {
		a := l.account(s.tenant)
		if a.CPU += s.cpu; s.handshake {
			a.HandshakeCPU += s.cpu
		}
	}
	l.settleVague()
	usage.Active = len(l.accounts)
	all := slices.Collect(maps.Values(l.accounts))
	for _, heavier := range []func(a, b *account) int{
		func(a, b *account) int {
			return cmp.Or(cmp.Compare(b.CPU, a.CPU), cmp.Compare(b.Handshakes, a.Handshakes), cmp.Compare(b.Requests, a.Requests))
		},
		func(a, b *account) int { return cmp.Compare(b.Grew, a.Grew) },
	} {
		slices.SortFunc(all, heavier)
		taken := min(len(all), reported)
		for _, a := range all[:taken] {
			usage.Tenants = append(usage.Tenants, a.TenantUsage)
		}
		all = all[taken:]
	}
}

// settleVague gives two thirds of the vague growth to the tenants whose CPU their
// requests do not explain, if any: it takes time to touch pages, and labels do not err.
func (l *ledger) settleVague() {
	var total time.Duration
	for _, a := range l.accounts {
		total += a.unexplainedCPU()
	}
	for _, a := range l.accounts {
		if total == 0 {
			a.Grew += a.vague
		} else {
			a.Grew += (a.vague + int64(2*float64(l.vague)*float64(a.unexplainedCPU())/float64(total))) / 3
		}
	}
}

// unexplainedCPU leaves out one sample, which can fall on anybody.
func (a *account) unexplainedCPU() time.Duration {
	return max(a.CPU-a.HandshakeCPU-time.Duration(a.Requests)*requestCPU-samplePeriod, 0)
}
