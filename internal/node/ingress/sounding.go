package ingress

import (
	"bytes"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node/handoff"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// readingLasts is how long a reading is given out after the agent took it.
const readingLasts = 3 * time.Second

// sealedReading is one of the board's, decoded.
type sealedReading struct {
	number uint64
	sealed []byte
}

// isSounding reports whether a visitor is a DNS server's probe. One needs no PROXY header.
func isSounding(v *visitor, data []byte) bool {
	return v.kind == handoff.Plain && bytes.HasPrefix(data, []byte(wire.SoundingStart))
}

// hasLiveWorker forgives a stall that Board.Serves would not. A node that leaves DNS answers
// is gone for seconds, and its clients go to others that may be as busy.
func (in *ingress) hasLiveWorker() bool {
	return slices.ContainsFunc(in.Board.Workers, func(w *board.Worker) bool {
		return w.State() == board.Running && in.now.Sub(board.Time(w.Beat.Load())) <= board.SilentAfter
	})
}

// answerSounding sends what fits the empty buffer of any socket, and reports whether the visitor has gone.
func (in *ingress) answerSounding(v *visitor) bool {
	steering := &in.Board.Steering
	steering.Sounded.Store(int64(in.now))
	answer := wire.Sounding{Ready: in.Board.Ready() && in.hasLiveWorker()}
	if in.now.Sub(board.Time(steering.TakenAt.Load())) < readingLasts {
		if latest := (sealedReading{number: steering.Taken.Load()}); latest.number != in.reading.number && steering.Readings[latest.number%2].Read(&latest.sealed) {
			in.reading = latest
		}
		answer.Sealed = in.reading.sealed
	}
	v.sayLast(answer.Response(in.Name))
	return in.discard(v)
}
