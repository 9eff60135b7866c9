package depot

import (
	"os"
	"os/signal"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/examine"
)

const (
	renewEvery = board.LeaseTerm / 8
	// lookEvery is how soon a holder's death is noticed, or a change for which no bell came.
	lookEvery = 40 * time.Millisecond
)

// keeper renews the leases that this process holds, and watches those that it waits for.
// Each job has one goroutine, which ends when there is nothing left to do.
type keeper struct {
	leaseLock sync.Mutex
	// Each map is nil while its goroutine is not running.
	renewed map[board.Lease]struct{}
	watched map[sight]chan struct{}
	bell    chan os.Signal
}

// sight is a lease as it was last seen.
type sight struct {
	lease    board.Lease
	progress board.Progress
}

// claim takes the lease on id, and keeps it until release. It returns no lease, and is not
// refused, if the board has no room.
func (s *shelf) claim(id board.CacheID) (lease board.Lease, refused bool) {
	d := s.depot
	lease, rival := d.Board.Claim(id)
	if s.reap(id, rival) {
		lease, rival = d.Board.Claim(id)
	}
	if !lease.Exists() {
		return lease, rival.Exists()
	}
	d.leaseLock.Lock()
	defer d.leaseLock.Unlock()
	if d.renewed == nil {
		d.renewed = map[board.Lease]struct{}{}
		go d.renew()
	}
	d.renewed[lease] = struct{}{}
	return lease, false
}

// release ends a lease, and reports whether it had lasted.
func (k *keeper) release(lease board.Lease) bool {
	k.leaseLock.Lock()
	delete(k.renewed, lease)
	k.leaseLock.Unlock()
	return lease.Release()
}

func (k *keeper) renew() {
	examine.Unlabel()
	for idle := false; !idle; {
		time.Sleep(renewEvery)
		k.leaseLock.Lock()
		for lease := range k.renewed {
			lease.Renew()
		}
		if idle = len(k.renewed) == 0; idle {
			k.renewed = nil
		}
		k.leaseLock.Unlock()
	}
}

// watch returns a channel that is closed once a lease is not as it was seen, or is abandoned.
func (k *keeper) watch(lease board.Lease, seen board.Progress) <-chan struct{} {
	k.leaseLock.Lock()
	defer k.leaseLock.Unlock()
	if k.bell == nil {
		// A futex would hold the worker's one thread until the runtime noticed.
		k.bell = make(chan os.Signal, 1)
		signal.Notify(k.bell, board.LeaseBell)
	}
	if k.watched == nil {
		k.watched = map[sight]chan struct{}{}
		go k.look()
	}
	s := sight{lease, seen}
	changed := k.watched[s]
	if changed == nil {
		changed = make(chan struct{})
		k.watched[s] = changed
		k.check(s, false)
	}
	return changed
}

func (k *keeper) check(s sight, holderToo bool) {
	if s.lease.Watch(); s.lease.Progress() != s.progress || holderToo && s.lease.Abandoned() {
		close(k.watched[s])
		delete(k.watched, s)
	}
}

func (k *keeper) look() {
	examine.Unlabel()
	ticker := time.NewTicker(lookEvery)
	defer ticker.Stop()
	for idle := false; !idle; {
		ticked := false
		select {
		case <-k.bell:
		case <-ticker.C:
			ticked = true
		}
		k.leaseLock.Lock()
		for s := range k.watched {
			k.check(s, ticked)
		}
		if idle = ticked && len(k.watched) == 0; idle {
			k.watched = nil
		}
		k.leaseLock.Unlock()
	}
}
