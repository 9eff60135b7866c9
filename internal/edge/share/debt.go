package share

import (
	"sync/atomic"
	"time"
)

// debt is work that other processes have done for an account since its last turn.
type debt struct{ owed atomic.Int64 }

// Owe charges the tenant for work outside the worker, such as a script's. Its next piece
// of costly work pays, by waiting behind those of tenants that have had less.
//
// No more is owed than one piece can cost, so the debt of a quiet hour starves nobody. Nor
// does it make the tenant the heaviest, whose work may be shed: that would free nothing here.
// A nil Account owes nothing.
func (a *Account) Owe(cost time.Duration) {
	if a != nil && a.owed.Load() < int64(maxCost) {
		a.owed.Add(int64(cost))
	}
}

func (d *debt) settle() time.Duration { return min(time.Duration(d.owed.Swap(0)), maxCost) }
