package ingress

import (
	"bytes"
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

// answerSounding sends what fits the empty buffer of any socket, and reports whether the visitor has gone.
func (in *ingress) answerSounding(v *visitor) bool {
	steering := &in.Board.Steering
	steering.Sounded.Store(int64(in.now))
	answer := wire.Sounding{Ready: in.Board.Ready() && in.Board.Serves(in.now)}
	if in.now.Sub(board.Time(steering.TakenAt.Load())) < readingLasts {
		if latest := (sealedReading{number: steering.Taken.Load()}); latest.number != in.reading.number && steering.Readings[latest.number%2].Read(&latest.sealed) {
			in.reading = latest
		}
		answer.Sealed = in.reading.sealed
	}
	v.sayLast(answer.Response(in.Name))
	return in.discard(v)
}
