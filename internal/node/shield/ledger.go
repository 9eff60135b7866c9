package shield

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// Up to maxNotices are shown, each for noticeLife.
	maxNotices = 10
	noticeLife = 24 * time.Hour
)

// ledger is what the shield has found. It is safe for concurrent use, and its lock
// is held while no other is taken.
type ledger struct {
	store *store.Store

	mu sync.Mutex
	// refused, soaked and used are what control has yet to hear.
	refused map[wire.TenantRelease]refusal
	soaked  map[wire.TenantRelease]bool
	used    map[string]bool
	// refusals counts those that there have been.
	refusals uint64
	// unsaved says that refused or soaked differs from the record on disk.
	unsaved bool
	// guilty has when releases were taken out, for crashMemory. It tells their late
	// crashes and bad requests from those of others.
	guilty  map[releaseOf]board.Time
	notices []notice
}

type refusal struct {
	wire.Failure
	number uint64
}

// unheard is the record of that name.
type unheard struct {
	Refused []wire.Failure       `json:"refused"`
	Soaked  []wire.TenantRelease `json:"soaked"`
}

type notice struct {
	Time time.Time `json:"time"`
	Text string    `json:"text"`
}

// openLedger also returns the failures that an earlier agent left unheard.
func openLedger(tenants *store.Store) (*ledger, []wire.Failure) {
	l := &ledger{
		store: tenants, refused: map[wire.TenantRelease]refusal{}, soaked: map[wire.TenantRelease]bool{},
		used: map[string]bool{}, guilty: map[releaseOf]board.Time{},
	}
	var saved unheard
	tenants.ReadRecord(store.Unheard, &saved)
	tenants.ReadRecord(store.Notices, &l.notices)
	for _, release := range saved.Soaked {
		l.soaked[release] = true
	}
	return l, saved.Refused
}

func keyOf(release wire.TenantRelease) releaseOf {
	return releaseOf{release.Name, board.KeyOf(release.Release)}
}

func (l *ledger) refuse(failures []wire.Failure) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, failure := range failures {
		l.refusals++
		number := cmp.Or(l.refused[failure.TenantRelease].number, l.refusals)
		l.refused[failure.TenantRelease], l.guilty[keyOf(failure.TenantRelease)], l.unsaved = refusal{failure, number}, board.Now(), true
	}
}

// failures returns the refusals in the order in which they were made. Control must
// hear them so: it ignores one against a release that it has yet to go back to.
func (l *ledger) failures() (failures []wire.Failure) {
	for _, r := range slices.SortedFunc(maps.Values(l.refused), func(a, b refusal) int { return cmp.Compare(a.number, b.number) }) {
		failures = append(failures, r.Failure)
	}
	return failures
}

func (l *ledger) refuses(release wire.TenantRelease) (wire.Failure, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	found, ok := l.refused[release]
	return found.Failure, ok
}

func (l *ledger) convict(release releaseOf) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.guilty[release] = board.Now()
}

func (l *ledger) convicted(release releaseOf) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.guilty[release] != 0
}

// pardon is for releases that control has put back.
func (l *ledger) pardon(releases []wire.TenantRelease) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := 0; i < len(releases) && len(l.guilty) > 0; i++ {
		delete(l.guilty, keyOf(releases[i]))
	}
}

// acquit is for a release that the operator has let out of quarantine. Control is not
// to hear of its failure after that.
func (l *ledger) acquit(release wire.TenantRelease) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.guilty, keyOf(release))
	delete(l.refused, release)
	l.unsaved = true
}

func (l *ledger) soak(release wire.TenantRelease) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.soaked[release], l.unsaved = true, true
}

// use reports whether the next report has room for the tenant.
func (l *ledger) use(tenant string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.used) < wire.MaxReportItems {
		l.used[tenant] = true
	}
	return l.used[tenant]
}

// save writes what must outlast the agent. After a failure, the next call tries again.
func (l *ledger) save() {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.guilty, func(_ releaseOf, at board.Time) bool { return board.Now().Sub(at) > crashMemory })
	if l.unsaved {
		record := unheard{Refused: l.failures(), Soaked: slices.Collect(maps.Keys(l.soaked))}
		l.unsaved = l.store.SaveRecord(store.Unheard, record) != nil
	}
}

// note adds notices, the latest last.
func (l *ledger) note(texts ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, text := range texts {
		l.notices = slices.Insert(l.notices[:min(len(l.notices), maxNotices-1)], 0, notice{time.Now(), text})
	}
	_ = l.store.SaveRecord(store.Notices, l.notices) // the log has them too
}

// fill adds to a report, and returns what to call once control has answered it.
// Failures that the report has no room for are held instead.
func (l *ledger) fill(report *wire.Report) (heard func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var refused []wire.TenantRelease
	for _, failure := range l.failures() {
		if release := failure.TenantRelease; len(report.Failures) < wire.MaxReportItems {
			report.Failures, refused = append(report.Failures, failure), append(refused, release)
		} else {
			report.Holding = append(report.Holding, wire.Hold{TenantRelease: release, Reason: failure.Reason})
		}
	}
	soaked, used := someOf(l.soaked, wire.MaxReportItems-len(report.Soaked)), someOf(l.used, wire.MaxReportItems-len(report.Used))
	report.Soaked, report.Used = append(report.Soaked, soaked...), append(report.Used, used...)
	report.Notices = append(report.Notices, noticeTexts(l.notices)...)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		deleteAll(l.refused, refused)
		deleteAll(l.soaked, soaked)
		deleteAll(l.used, used)
		l.unsaved = l.unsaved || len(refused)+len(soaked) > 0
	}
}

func someOf[K comparable](set map[K]bool, limit int) (some []K) {
	for key := range set {
		if len(some) >= limit {
			break
		}
		some = append(some, key)
	}
	return some
}

func deleteAll[K comparable, V any](from map[K]V, keys []K) {
	for _, key := range keys {
		delete(from, key)
	}
}

func noticeTexts(notices []notice) (texts []string) {
	for _, n := range notices {
		if time.Since(n.Time) < noticeLife {
			texts = append(texts, n.Time.UTC().Format(time.RFC3339)+" "+n.Text)
		}
	}
	return texts
}

// Notices returns the shield's latest actions on the node whose store this is,
// newest first. Any process may call it.
func Notices(tenants *store.Store) []string {
	var notices []notice
	tenants.ReadRecord(store.Notices, &notices)
	return noticeTexts(notices)
}
