package agent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// reportEvery leaves a report time to arrive within wire.ReportEvery of the last.
	reportEvery   = wire.ReportEvery * 9 / 10
	reportTimeout = 10 * time.Second
	// farewellTimeout bounds the last report, since control may be stopping too.
	farewellTimeout = 500 * time.Millisecond
	// ownFailures leaves half of a report's failures to the shield.
	ownFailures = wire.MaxReportItems / 2
	// complainAfter is how long something must stay wrong to be logged.
	complainAfter = 2 * time.Second
	// A report lists every hold, and each verdict is news. With manyHolds, as in an import of
	// scripts, reports are reportGap apart, or they would keep control busy throughout.
	manyHolds, reportGap = 64, 200 * time.Millisecond
)

// keepReporting sends every report but the last, one at a time.
func (a *agent) keepReporting(ctx context.Context) {
	// Until the agent knows where it stands, control has the last agent's report.
	select {
	case <-ctx.Done():
	case <-a.fitness.oriented:
	case <-time.After(firstReportWithin):
	}
	complaint, answered, known, info := "", time.Now(), false, a.Info
	for ctx.Err() == nil {
		select {
		case <-a.news: // this report will have it
		default:
		}
		next, reached := time.After(reportEvery), a.reached.Load()
		err := a.report(ctx, &info)
		// Not before, so that control knows of a node that says it is ready.
		if reached && a.inFleet() {
			a.Board.Filled.Store(true)
		}
		if err == nil && !known {
			a.askForPeers()
		}
		if known = err == nil; known {
			if complaint != "" {
				a.Logger.Info("control hears this node's reports again")
			}
			complaint, answered = "", time.Now()
		} else if ctx.Err() == nil {
			a.fitness.controlIsAway()
			complaint, next = a.complainOfReport(err, complaint, answered), time.After(lastPause)
		}
		if held, _ := a.ledger.countHolds(); held >= manyHolds {
			pace.Sleep(ctx, reportGap)
		}
		select {
		case <-ctx.Done():
		case <-a.news:
		case <-next:
		}
	}
}

// complainOfReport logs what is new in a failure, and returns what has been logged.
func (a *agent) complainOfReport(err error, last string, answered time.Time) string {
	complaint := "control does not hear this node's reports, so rollouts do not count on it"
	if wire.IsStatus(err, http.StatusConflict) {
		complaint = "another live node is named " + a.Name + ", so control refuses this one's reports; stop that node, or give this one another --name"
	} else if time.Since(answered) < complainAfter {
		return last
	}
	if complaint != last {
		a.Logger.Error(complaint, "error", err)
	}
	return complaint
}

// sayFarewell spares rollouts the wait for a node that is stopping. An agent that
// is only being replaced leaves the word to its successor.
func (a *agent) sayFarewell(ctx context.Context) {
	if a.Board.Draining.Load() {
		ctx, cancel := context.WithTimeout(ctx, farewellTimeout)
		defer cancel()
		info := a.Info
		info.Left = true
		_ = a.report(ctx, &info) // unheard, the node counts as dead a few seconds later
	}
}

func (a *agent) report(ctx context.Context, info *wire.NodeInfo) error {
	if a.unheeded() {
		return errUnheeded
	}
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	a.introduce(ctx, info)
	a.offerTunnels(ctx, info)
	a.present(ctx, info)
	identity := sha256.Sum256(append([]byte("identity "), a.Seed...))
	report := wire.Report{NodeInfo: *info}
	report.Heeds, report.Tails = true, true
	// Fitness first: a node that has just caught up must not be fit at its old position.
	report.Identity, report.Unfit = hex.EncodeToString(identity[:16]), a.fitness.unfit(a.Board)
	answered := a.ledger.fill(&report)
	notices := report.Notices
	report.Notices = nil
	heard := a.shield.Judge(&report)
	ofData, full := a.stock.Fill(&report)
	if report.Notices = mergeNotices(ofData, mergeNotices(report.Notices, notices)); full {
		report.Unfit = cmp.Or(report.Unfit, diskFull)
	}
	report.Failures = distinct(report.Failures, func(f wire.Failure) wire.TenantRelease { return f.TenantRelease })
	report.Holding = distinct(report.Holding, func(h wire.Hold) wire.TenantRelease { return h.TenantRelease })
	if len(report.Holding) > wire.MaxReportItems {
		report.Holding, report.Unfit = report.Holding[:wire.MaxReportItems], "it cannot vouch for too many releases"
	}
	a.orders.Fill(&report)
	report.Mandated, report.Unmet, _ = a.reviewMandates()
	_, history := a.ledger.where()
	told := a.casebook.fill(&report, history)
	mustered := a.tellWorkforce(&report)
	err := a.control.Report(ctx, a.Name, report)
	mustered(err)
	if more := told(err); more {
		a.announce()
	}
	if err != nil {
		return err
	}
	heard()
	if more := answered(); more {
		a.announce()
	}
	return nil
}

// mergeNotices lets neither list crowd out the other.
func mergeNotices(first, second []string) []string {
	first = first[:min(len(first), max(maxNotices/2, maxNotices-len(second)))]
	return slices.Concat(first, second[:min(len(second), maxNotices-len(first))])
}

// distinct keeps the first of each release.
func distinct[T any](list []T, release func(T) wire.TenantRelease) []T {
	seen := map[wire.TenantRelease]bool{}
	return slices.DeleteFunc(list, func(element T) bool {
		repeated := seen[release(element)]
		seen[release(element)] = true
		return repeated
	})
}

// fill puts the ledger's part in a report. Call answered once control has heard it,
// to learn whether there is more to tell.
func (l *ledger) fill(report *wire.Report) (answered func() (more bool)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	position, history := l.position, l.history
	told := min(len(l.failures), ownFailures)
	partial := told < len(l.failures)
	if partial {
		// Control takes silence as success, even of what an earlier report held.
		position, report.Unfit = l.reported, cmp.Or(report.Unfit, "it has more refusals to tell than one report holds")
	}
	report.Log, report.Applied = position.Log, position.Seq
	report.Failures, report.Notices = slices.Clone(l.failures[:told]), slices.Clone(l.notices)
	report.Strays, report.StrayNames = l.strays.summary()
	safe := position
	for _, h := range l.allHolds() {
		report.Holding = append(report.Holding, wire.Hold{TenantRelease: h.TenantRelease, Reason: "it is still being tasted"})
		report.Unfit = cmp.Or(report.Unfit, h.trouble)
		if h.page != nil && h.page.Seq <= safe.Seq {
			safe = *h.page
		}
	}
	return func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		if history == l.history {
			if l.failures = l.failures[told:]; !partial {
				l.reported, l.safe = position, safe
			}
		}
		return partial
	}
}
