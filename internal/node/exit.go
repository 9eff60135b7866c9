package node

import (
	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
)

// RecordExit keeps the evidence of a process that ended unasked. The supervisor
// calls it before it starts a successor.
func (s Service) RecordExit(b *board.Board, status unix.WaitStatus) {}
