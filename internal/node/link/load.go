package link

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxCarried bounds the connections that a link carries, both ways together. One
	// tenant may have half.
	maxCarried = 16384
	// spareDescriptors are kept for callers at the door and for watches.
	spareDescriptors = maxCallers + 256
	finishEvery      = 5 * time.Millisecond
)

// capacity is maxCarried, or less where descriptors are short. A connection takes two,
// and idle lanes take more.
func capacity() int {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // Linux always has this limit
	return min(max((int(min(limit.Cur, 1<<20))-spareDescriptors)/3, 16), maxCarried)
}

// load counts the connections that the link has in hand.
type load struct {
	capacity int

	mu       sync.Mutex
	byTenant map[string]int
	carried  int
	// busy counts those too that are only on their way back to ingress.
	busy int
}

// take reports whether there is room for one more of a tenant's. If so, release must follow.
func (ld *load) take(tenant string) bool {
	ld.mu.Lock()
	defer ld.mu.Unlock()
	if ld.carried >= ld.capacity || ld.byTenant[tenant] >= ld.capacity/2 {
		return false
	}
	if ld.byTenant == nil {
		ld.byTenant = map[string]int{}
	}
	ld.byTenant[tenant]++
	ld.carried++
	return true
}

func (ld *load) release(tenant string) {
	ld.mu.Lock()
	defer ld.mu.Unlock()
	ld.carried--
	if ld.byTenant[tenant]--; ld.byTenant[tenant] == 0 {
		delete(ld.byTenant, tenant)
	}
}

func (ld *load) hold(change int) {
	ld.mu.Lock()
	defer ld.mu.Unlock()
	ld.busy += change
}

func (ld *load) idle() bool {
	ld.mu.Lock()
	defer ld.mu.Unlock()
	return ld.busy+ld.carried == 0
}

// finish waits until nothing is left, or for patience.
func finish(patience time.Duration, idle func() bool) {
	for began := time.Now(); !idle() && time.Since(began) < patience; {
		time.Sleep(min(finishEvery+time.Since(began)/8, tick))
	}
}
