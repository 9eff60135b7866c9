package worker

import (
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge"
	"github.com/bulkhead/bulkhead/internal/edge/meter"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/pace"
)

const (
	beatEvery = 250 * time.Millisecond
	// garbageFactor is how far the heap grows past what is live before it is collected.
	garbageFactor = 2
)

// heart shows a worker's life and load on the board, and takes the supervisor's advice.
type heart struct {
	self    *board.Worker
	server  *edge.Server
	cell    bool
	threads uint32
	// base is the process's own memory before it had served anything.
	base      int64
	accounted atomic.Int64
}

// startHeart beats once, and goes on for the life of the process.
func startHeart(child *node.Child, self *board.Worker, server *edge.Server) {
	h := &heart{self: self, server: server, cell: child.Role == node.Cell, threads: 1}
	_, h.base = meter.Resident()
	if h.cell && child.CellMemory > 0 {
		// Garbage alone must not take a cell to the cap at which it is killed.
		debug.SetMemoryLimit(child.CellMemory / 4 * 3)
	}
	meter.OnRise(h.raise)
	h.beat()
	go func() {
		for {
			time.Sleep(pace.Until(beatEvery))
			h.beat()
		}
	}()
}

func (h *heart) beat() {
	showLife(h.self)
	transfers, bytes := meter.TakeTraffic()
	h.self.Load.Transfers.Add(transfers)
	h.self.Load.Bytes.Add(bytes)
	h.lower()
	if threads := max(h.self.Advice.Threads.Load(), 1); h.cell && threads != h.threads && !h.self.Succeeded() {
		h.threads = threads
		runtime.GOMAXPROCS(int(threads))
	}
	h.server.Examiner.Poll()
	h.server.FollowData(h.server.Data)
}

// raise accounts for memory as it is taken, since a burst can take much within one beat.
func (h *heart) raise(held int64) {
	for old := h.accounted.Load(); old < garbageFactor*held && !h.accounted.CompareAndSwap(old, garbageFactor*held); {
		old = h.accounted.Load()
	}
	if !h.self.Succeeded() {
		h.self.Load.Accounted.Store(h.accounted.Load())
	}
}

// lower lets go of what a burst took only as the process gives it back, which may take minutes.
func (h *heart) lower() {
	old, held := h.accounted.Load(), meter.Held()
	if old > garbageFactor*held {
		_, resident := meter.Resident()
		h.accounted.CompareAndSwap(old, max(min(old, resident-h.base), garbageFactor*held))
	}
	h.raise(held)
}

// showLife is silent in a worker that has been succeeded, whose beat would hide a
// hang of its successor's.
func showLife(self *board.Worker) {
	if !self.Succeeded() {
		self.Beat.Store(int64(board.Now()))
	}
}
