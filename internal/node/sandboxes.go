package node

import (
	"fmt"
	"hash/crc32"
	"log/slog"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/pool"
)

const (
	// lentNice puts what the link runs for its peers behind the node's own work.
	lentNice = 5
	// wantedEvery is how often a worker looks whether the node has come to have actions.
	wantedEvery = 250 * time.Millisecond
)

// OpenSandboxes returns the pool of a worker, a cell or the link, which shows itself on
// the board. A worker's is warm once the node has a tenant with actions, and the others
// once they have been used. fallback may be nil.
func (c *Child) OpenSandboxes(fallback sandbox.Runner) *pool.Pool {
	show := &sandboxShow{board: &c.Board.Sandboxes, logger: c.Logger, seat: c.Index, places: map[int]*board.SandboxPlace{}}
	options := pool.Options{Fallback: fallback, Size: c.Sandboxes, StayWarm: true, Observer: show}
	if c.Role == Link {
		show.seat, options.Nice = board.NoSeat, lentNice
	}
	sandboxes := pool.New(options)
	if c.Role == Worker {
		go func() {
			for !show.board.Wanted.Load() {
				time.Sleep(pace.Until(wantedEvery))
			}
			sandboxes.Warm()
		}()
	}
	return sandboxes
}

// sandboxShow is a pool.Observer that writes to the board and the node's log.
type sandboxShow struct {
	board  *board.Sandboxes
	logger *slog.Logger
	seat   int
	// places is by process ID. The pool's lock guards it.
	places map[int]*board.SandboxPlace
}

func (s *sandboxShow) Spawned(pid int) {
	s.board.Starts.Add(1)
	s.places[pid] = s.board.Claim(pid, s.seat)
}

func (s *sandboxShow) Changed(pid int, tenant string, lowered bool) {
	if place := s.places[pid]; place != nil {
		place.Show(tenant, lowered)
	}
}

func (s *sandboxShow) Ended(pid int, why pool.Ending) {
	s.board.Endings[why].Add(1)
	if place := s.places[pid]; place != nil {
		place.Free(why.Planned())
	}
	delete(s.places, pid)
}

// Started speaks for the node's first sandbox, and for any whose defences differ, as after an upgrade.
func (s *sandboxShow) Started(defences []sandbox.Defence) {
	if sum := crc32.ChecksumIEEE(fmt.Append(nil, defences)) | 1; s.board.DefencesSum.Swap(sum) == sum {
		return
	}
	s.board.Defences.Write(defences)
	var inForce []string
	for _, defence := range defences {
		if defence.InForce {
			inForce = append(inForce, defence.Name)
		} else {
			s.logger.Warn("sandboxes lack a defence", "defence", defence.Name, "reason", defence.Detail)
		}
	}
	s.logger.Info("sandboxes are running", "defences", inForce)
}

func (s *sandboxShow) CannotStart(err error) {
	s.logger.Error("no sandbox can start, so actions go to a peer or fail", "error", err)
}

func (s *sandboxShow) Ran(outcome sandbox.Outcome) {
	if s.seat == board.NoSeat {
		s.board.ForPeers.Add(1)
	}
	if outcome.Node != "" {
		s.board.OnPeers.Add(1)
	} else {
		s.board.Nanoseconds.Add(uint64(outcome.Cost))
	}
}
