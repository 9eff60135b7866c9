package managed

import (
	"reflect"
	"time"

	"github.com/corazawaf/coraza/v3/debuglog"

	"github.com/bulkhead/bulkhead/internal/image"
)

// Work is counted in nanoseconds that it is expected to take, and never by the clock, so a
// request has the same verdict on a busy machine.
const (
	// An inspection may do baseBudget, and budgetPerByte for each byte of the tenant's limit.
	baseBudget, budgetPerByte = 1_000_000_000, 1000

	tokenCost, parseCost = 200, 10
	// A rule spends valueCost on each value, and transformCost on each of its bytes, before it tests it.
	valueCost, transformCost = 700, 8
	matchCost                = 4000

	// The clock is read after each glanceCost, to pause once in pauseEvery.
	glanceCost = 5000
	pauseEvery = 200 * time.Microsecond
)

const (
	// copies is how many times over a body may be held, as values and their transformations.
	copies = 8
	// Coraza keeps matchSize for each match, and about twice its value. A request may have maxMatched of that.
	matchSize, maxMatched = 400, 32 << 20
	// It also keeps every transformed value to the end of a phase. They are dropped at each maxTransformed.
	transformedSize, maxTransformed = 256, 2 << 20
	// holdStep is the least memory that is worth telling of.
	holdStep = 64 << 10
)

// budget is what an inspection has used.
type budget struct {
	watcher              watcher
	spent, glanced       int
	paused               time.Time
	matched, transformed int
	untold               int
	// dropped says that transformed values have been, and stopped that no more work is done.
	dropped, stopped bool
}

// spend counts work, and lets others run. Once it reports false the request has been
// refused, and work should end as soon as it can.
func (i *Inspection) spend(cost int) bool {
	if i.spent += cost; i.spent-i.glanced < glanceCost && !i.stopped {
		return true
	}
	if i.glanced = i.spent; i.request.Pause != nil {
		if i.paused.IsZero() {
			i.paused = time.Now()
		} else if time.Since(i.paused) >= pauseEvery {
			i.request.Pause()
			i.paused = time.Now()
		}
	}
	if !i.stopped && (i.spent > baseBudget+budgetPerByte*i.tuning.BodyLimit || i.matched > maxMatched) {
		// No override lifts this: it is the bound on what one request costs.
		i.stopped, i.Rules = true, append(i.Rules, budgetRule)
		i.Matches = append(i.Matches, Match{
			Rule: budgetRule, Message: "The request takes too much work to inspect", Denies: true,
			Field: image.ExcludeBody.String(), Lift: i.tuning.higherLimit(),
		})
	}
	if i.stopped && !i.tx.IsInterrupted() {
		i.deny(budgetRule)
	}
	return !i.stopped
}

// Abandon is called from within Pause, and has the inspection end soon. Its Verdict then means nothing.
func (i *Inspection) Abandon() { i.stopped = true }

// Release follows Request and Response. Unless Response is going to need it, it lets go of all but the
// Verdict, and reports that it has.
func (i *Inspection) Release() bool {
	if i.tx == nil || i.tuning.Responses && !i.over {
		return false
	}
	if i.transformed > holdStep || i.dropped { // the transaction goes back to a pool
		cache := i.private("transformationCache")
		cache.Set(reflect.MakeMap(cache.Type()))
		i.private("matchedRules").SetZero()
	}
	_ = i.tx.Close()
	i.tx = nil
	return true
}

func (i *Inspection) hold(bytes int) {
	if i.untold += bytes; i.untold >= holdStep && i.Hold != nil {
		i.Hold(i.untold)
		i.untold = 0
	}
}

// watch has the rules' work counted from here on. Coraza's only call for each value that
// a rule tests is to the transaction's logger.
func (i *Inspection) watch() {
	if i.watcher.Logger == nil {
		i.watcher = watcher{silent, step{silent.Debug(), i}}
		i.private("debugLogger").Set(reflect.ValueOf(&i.watcher))
	}
}

var silent = debuglog.Noop()

// watcher is a logger that logs nothing.
type watcher struct {
	debuglog.Logger
	step step
}

func (w *watcher) Debug() debuglog.Event { return &w.step }

type step struct {
	debuglog.Event
	inspection *Inspection
}

// Str hears of each value, once it is transformed and before it is tested.
func (s *step) Str(key, value string) debuglog.Event {
	if key != "arg" {
		return s
	}
	i := s.inspection
	if i.transformed += transformedSize + len(value); i.transformed > maxTransformed {
		if i.private("transformationCache").Clear(); !i.dropped {
			i.hold(copies * maxTransformed)
		}
		i.transformed, i.dropped = 0, true
	}
	i.spend(valueCost + transformCost*len(value))
	return s
}

// Msg hears whether it matched.
func (s *step) Msg(message string) {
	if message != "Evaluating operator: MATCH" {
		return
	}
	i := s.inspection
	size := matchSize + 2*len(i.state().Variables().MatchedVar().Get())
	i.matched += size
	i.hold(size)
	i.spend(matchCost)
}
