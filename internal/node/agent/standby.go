package agent

import (
	"errors"
	"maps"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/node/store"
)

// errUndelayed refuses the answer of a control that would give a standby node every change at once.
var errUndelayed = errors.New("control is of a release that has no standby fleet, and would send every tenant with no delay; upgrade control")

// errUnheeded is why a standby node sends no report.
var errUnheeded = errors.New("a standby node reports only once control has given it a delayed feed")

// standing is what a standby node knows of its role.
type standing struct {
	// delayed says that control's latest answer kept to the node's delay.
	delayed atomic.Bool
	// converting lasts while the store may have tenants from another role. It belongs to the follower.
	converting bool
}

// course is the Stage of the node's cursors. Each delay has a log of its own, as each stage has.
func (a *agent) course() int {
	if a.Info.Standby > 0 {
		return -int(a.Info.Standby.Milliseconds())
	}
	return a.Info.Stage
}

// checkDelay takes the delay that an answer of control's says it has kept to.
func (a *agent) checkDelay(kept time.Duration) error {
	if a.standing.delayed.Store(kept == a.Info.Standby); kept != a.Info.Standby {
		return errUndelayed
	}
	return nil
}

// unheeded reports whether control might take the node for one of a stage, and wait for it.
func (a *agent) unheeded() bool { return a.Info.Standby > 0 && !a.standing.delayed.Load() }

// resumeRole notices a data folder that was last used in another role.
func (a *agent) resumeRole(cursor store.Cursor) {
	changed := cursor.Log != "" && cursor.Stage != a.course()
	if changed && cursor.Stage < 0 && a.Info.Standby == 0 {
		a.Board.Demand.SetFilling(true) // it lacks most tenants
	}
	if changed || a.Info.Standby == 0 {
		_ = a.store.SaveStandby(0) // with a disk that fails, the cursor stays as it is too
	}
	a.standing.converting = a.Info.Standby > 0 && (changed || a.store.Standby() != a.Info.Standby)
}

// finishConverting is called at the head of a settled log. It removes what the store has from
// another role. Strays that come later stay, as on any node.
func (a *agent) finishConverting() error {
	if !a.standing.converting {
		return nil
	}
	a.writing.Lock()
	defer a.writing.Unlock()
	l := a.ledger
	l.mu.Lock()
	surplus := maps.Clone(l.strays.names)
	l.mu.Unlock()
	changes := make([]store.Change, 0, len(surplus))
	for name := range surplus {
		changes = append(changes, store.Change{Tenant: name})
	}
	if err := a.store.Commit(changes, a.Board); err != nil {
		return err
	}
	for name := range surplus {
		l.mu.Lock()
		l.strays.remove(name)
		l.mu.Unlock()
		a.purges.Forget(name)
		a.cache.Discard(name)
	}
	if len(surplus) > 0 {
		a.Logger.Info("removed the tenants that a standby node is not to serve", "count", len(surplus))
	}
	err := a.store.SaveStandby(a.Info.Standby)
	a.standing.converting = err != nil
	return err
}
