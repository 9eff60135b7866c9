package share

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

// These tests are of a worker's one thread, so none runs in parallel.

// burn stands for work that does not wait.
func burn(d time.Duration) {
	for began := time.Now(); time.Since(began) < d; {
		continue
	}
}

// swarm runs work over and over on many goroutines, and returns the count of its runs.
func swarm(t *testing.T, clients int, work func()) *atomic.Int64 {
	threads := runtime.GOMAXPROCS(1)
	var done atomic.Int64
	var stop atomic.Bool
	var all sync.WaitGroup
	for range clients {
		all.Go(func() {
			for !stop.Load() {
				work()
				done.Add(1)
				runtime.Gosched()
			}
		})
	}
	t.Cleanup(func() {
		stop.Store(true)
		all.Wait()
		runtime.GOMAXPROCS(threads)
	})
	return &done
}

func serve(a *Account, conn *Connection) {
	var r Request
	if r.Begin(a, conn, 0, board.Now()); r.MayWait() {
		r.Await(0, LaterRequest)
	}
	r.turn.End()
	r.End()
}

// passed counts the runs that come before a goroutine that has just become ready.
func passed(done *atomic.Int64) int64 {
	before := done.Load()
	runtime.Gosched()
	return done.Load() - before
}

func TestANeighbourWaitsForOnePieceOfAFlood(t *testing.T) {
	flood := NewLedger(plenty, nil).Account("flood")
	done := swarm(t, 64, func() {
		turn, _ := flood.Take(FullHandshake)
		burn(roundLength)
		turn.End()
	})
	testkit.Eventually(t, "the flood has lined up", func() bool { return flood.Waiting() > 32 && done.Load() > 8 })
	var total int64
	for range 20 {
		total += passed(done)
	}
	if total > 40 {
		t.Errorf("%d pieces came before 20 requests", total)
	}
}

func TestACrowdOfCheapRequestsWaitsInItsOwnQueue(t *testing.T) {
	const clients = 2000
	l := NewLedger(plenty, nil)
	crowd, mate, conn := l.Account("crowd"), l.Account("mate"), new(Connection)
	done := swarm(t, clients, func() {
		serve(crowd, conn)
		burn(10 * time.Microsecond)
	})
	testkit.Eventually(t, "the neighbour passes the crowd", func() bool {
		serve(mate, conn)
		return crowd.Waiting() > clients/2 && passed(done) < clients/10
	})
}
