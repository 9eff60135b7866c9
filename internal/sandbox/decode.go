package sandbox

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"time"
	"unsafe"
)

// The most bytes in each message.
const (
	maxHello  = 8 << 10
	maxOrder  = MaxData + 16*MaxEntries
	MaxResult = MaxEvent + 2*MaxLogged
)

// ErrProtocol is the error for a message that is malformed or over a limit.
var ErrProtocol = errors.New("it broke the sandbox's protocol")

// Reader reads messages from a stream that it does not trust. After an error the stream
// is of no further use. Messages share no memory with each other.
type Reader struct{ in *bufio.Reader }

// NewReader returns a reader of in.
func NewReader(in io.Reader) *Reader { return &Reader{bufio.NewReader(in)} }

// Hello reads a sandbox's first message.
func (r *Reader) Hello() (*Hello, error) {
	return read(r, maxHello, func(f *fields) *Hello {
		return &Hello{list(f, 16, func(f *fields) Defence { return Defence{f.text(64), f.flag(), f.text(MaxDetail)} })}
	})
}

// Order reads a message to a sandbox.
func (r *Reader) Order() (*Order, error) {
	return read(r, maxOrder, func(f *fields) *Order {
		o := &Order{Verb: Verb(f.between(int64(SetData), int64(Run))), Slot: f.upTo(Slots - 1), Timeout: time.Duration(f.between(0, int64(MaxTimeout)))}
		switch o.Verb {
		case SetData:
			o.Data = &Data{list(f, MaxEntries, (*fields).pair), list(f, MaxEntries, (*fields).pair)}
		case Compile:
			o.Script = &Script{f.text(1 << 10), f.text(MaxSource)}
		case Run:
			o.Event = f.event()
		}
		return o
	})
}

// Result reads the answer to an order. Any Cause passes, since a peer relays its own.
func (r *Reader) Result() (*Result, error) {
	return read(r, MaxResult, func(f *fields) *Result {
		result, room := &Result{Spent: time.Duration(f.between(0, math.MaxInt64))}, MaxLogged
		result.Logs = list(f, MaxLogLines, func(f *fields) Log {
			line := Log{Level(f.upTo(int(Error))), f.text(min(MaxLogLine, room))}
			room -= len(line.Text)
			return line
		})
		if f.flag() {
			result.Failure = &Failure{Cause(f.between(1, int64(Causes-1))), f.text(MaxLogLine), f.upTo(math.MaxInt32), f.upTo(math.MaxInt32)}
		} else if f.flag() {
			result.Event = f.event()
		}
		return result
	})
}

func read[T any](r *Reader, limit uint32, parse func(*fields) *T) (*T, error) {
	head, err := r.in.Peek(frameHead)
	if err != nil {
		return nil, err
	}
	size := binary.LittleEndian.Uint32(head)
	if size > limit {
		return nil, ErrProtocol
	}
	whole := make([]byte, frameHead+size)
	if _, err := io.ReadFull(r.in, whole); err != nil {
		return nil, err
	}
	f := fields{rest: whole[frameHead:]}
	message := parse(&f)
	if f.bad || len(f.rest) > 0 {
		return nil, ErrProtocol
	}
	return message, nil
}

// fields takes a frame apart. Once it is bad, it yields only zeros. Its texts point into
// the frame, which is never written again.
type fields struct {
	rest []byte
	bad  bool
}

func (f *fields) between(least, most int64) int64 {
	n, size := binary.Varint(f.rest)
	if size <= 0 || n < least || n > most {
		f.rest, f.bad = nil, true
		return 0
	}
	f.rest = f.rest[size:]
	return n
}

func (f *fields) upTo(most int) int { return int(f.between(0, int64(most))) }
func (f *fields) flag() bool        { return f.upTo(1) == 1 }
func (f *fields) number() int       { return int(f.between(math.MinInt32, math.MaxInt32)) }
func (f *fields) pair() Pair        { return Pair{f.text(MaxData), f.text(MaxData)} }

// length reads that of a text or a list, each of whose parts takes a byte at least.
func (f *fields) length(most int) int {
	n := f.upTo(most)
	if n > len(f.rest) {
		f.rest, f.bad = nil, true
		return 0
	}
	return n
}

func (f *fields) text(most int) string {
	n := f.length(most)
	text := unsafe.String(unsafe.SliceData(f.rest), n)
	f.rest = f.rest[n:]
	return text
}

func list[T any](f *fields, most int, item func(*fields) T) []T {
	n := f.length(most)
	if n == 0 {
		return nil
	}
	items := make([]T, n)
	for i := range items {
		items[i] = item(f)
	}
	return items
}

func (f *fields) event() *Event {
	before := len(f.rest)
	e := &Event{
		Hook: Hook(f.upTo(int(ResponseHook))), Method: f.text(MaxEvent), URI: f.text(MaxEvent), Query: f.text(MaxEvent),
		Headers: list(f, MaxFields, (*fields).pair), ResponseHeaders: list(f, MaxFields, (*fields).pair),
		Status:  f.number(),
		Cookies: list(f, MaxFields, func(f *fields) string { return f.text(MaxEvent) }),
		HasBody: f.flag(), Body: f.text(MaxBody), Origin: f.number(),
		Origins: list(f, MaxFields, func(f *fields) Origin { return Origin{f.number(), f.number(), f.number(), f.text(MaxEvent)} }),
		Context: list(f, MaxFields, (*fields).pair),
	}
	f.bad = f.bad || before-len(f.rest) > MaxEvent
	return e
}
