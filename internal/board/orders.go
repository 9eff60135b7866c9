package board

import (
	"encoding/binary"
	"encoding/json"
	"sync/atomic"
)

// Orders is where the agent and the supervisor talk of an operator's orders. What
// is here outlasts the replacement of either.
type Orders struct {
	// Request is the agent's to write, and Outcome the supervisor's.
	Request, Outcome Letter
	// Rebuilt is the agent's note, to its successors, of how the last rebuild ended.
	Rebuilt Letter
	// Reported is the Time at which an agent last drew up a report.
	Reported atomic.Int64
}

// MaxLetterSize is the size of the JSON that a Letter holds.
const MaxLetterSize = 8*kib - 16

// Letter is a JSON value that one process writes while others read.
type Letter struct {
	// stamp is odd while the letter is being written.
	stamp  atomic.Uint64
	length atomic.Uint64
	words  [MaxLetterSize / 8]atomic.Uint64
}

// Write replaces the letter, and reports whether value fits.
func (l *Letter) Write(value any) bool {
	text, err := json.Marshal(value)
	if err != nil || len(text) > MaxLetterSize {
		return false
	}
	writing := l.stamp.Load() | 1
	l.stamp.Store(writing)
	l.length.Store(uint64(len(text)))
	text = append(text, make([]byte, 7)...)
	for i := range len(text) / 8 {
		l.words[i].Store(binary.LittleEndian.Uint64(text[8*i:]))
	}
	l.stamp.Store(writing + 1)
	return true
}

// Read decodes the letter, and reports whether there is a whole one.
func (l *Letter) Read(value any) bool {
	stamp, length := l.stamp.Load(), min(l.length.Load(), MaxLetterSize)
	var text []byte
	for i := range (length + 7) / 8 {
		text = binary.LittleEndian.AppendUint64(text, l.words[i].Load())
	}
	return stamp%2 == 0 && l.stamp.Load() == stamp && json.Unmarshal(text[:length], value) == nil
}
