package ingress

import (
	"testing"

	"github.com/bulkhead/bulkhead/internal/board"
)

func TestAProbeForgivesAStallButNotAFreeze(t *testing.T) {
	r := newRig(t)
	r.pass(board.ClaimWithin)
	for _, worker := range r.Board.Workers {
		worker.Ignore(r.now)
	}
	if r.pass(2 * board.UnusableAfter); r.Board.Serves(r.now) || !r.hasLiveWorker() {
		t.Errorf("after a stall, usable is %v, and live %v", r.Board.Serves(r.now), r.hasLiveWorker())
	}
	if r.pass(board.SilentAfter); r.hasLiveWorker() {
		t.Error("frozen workers are live")
	}
}
