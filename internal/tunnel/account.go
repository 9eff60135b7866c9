package tunnel

import (
	"context"
	"sync/atomic"

	"golang.org/x/time/rate"
)

const (
	// maxHeld bounds what a tenant's streams have received and not passed on. From
	// crowdedAt, their windows shrink.
	maxHeld   = 256 << 20
	crowdedAt = 32 << 20
	// While all tenants together hold maxHeldByAll, each is bounded by crowdedAt.
	maxHeldByAll = 1 << 30
	// readsPerSecond is in the units of usefulCost. A full frame costs three.
	readsPerSecond = 200_000
)

// account is what the other side of some sessions costs this one: on a hub, one tenant's.
type account struct {
	held  atomic.Int64
	all   *atomic.Int64
	reads *rate.Limiter
}

func newAccount(all *atomic.Int64) *account {
	return &account{all: all, reads: rate.NewLimiter(readsPerSecond, readsPerSecond/10)}
}

func (a *account) hold(bytes int) {
	a.held.Add(int64(bytes))
	a.all.Add(int64(bytes))
}

func (a *account) crowded() bool { return a.held.Load() >= crowdedAt }

func (a *account) full() bool {
	return a.held.Load() >= maxHeld || a.crowded() && a.all.Load() >= maxHeldByAll
}

// pay waits until the account can afford some reading.
func (a *account) pay(ctx context.Context, cost int) error { return a.reads.WaitN(ctx, cost) }
