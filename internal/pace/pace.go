// Package pace times periodic work so that it coincides. An idle process spends its
// CPU on waking, not on the work, so loops that share their moments share that cost.
package pace

import (
	"context"
	"time"
)

// Until returns the time to the clock's next multiple of period: more than zero, and
// period at most. Periods should divide, or be multiples of, a second.
func Until(period time.Duration) time.Duration {
	return period - time.Duration(time.Now().UnixNano())%period
}

// After is time.After for that moment.
func After(period time.Duration) <-chan time.Time { return time.After(Until(period)) }

// Sleep reports whether ctx has outlasted a pause.
func Sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(pause):
	}
	return ctx.Err() == nil
}
