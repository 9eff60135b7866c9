package sandbox

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"
)

type message interface{ Append([]byte) []byte }

// like reads a message of the same kind as sample.
func like(sample message, r *Reader) (message, error) {
	switch sample.(type) {
	case *Hello:
		return r.Hello()
	case *Order:
		return r.Order()
	}
	return r.Result()
}

func drawText(t *rapid.T) string { return string(rapid.SliceOfN(rapid.Byte(), 0, 8).Draw(t, "text")) }
func drawNumber(t *rapid.T) int  { return int(rapid.Int32().Draw(t, "number")) }
func drawFlag(t *rapid.T) bool   { return rapid.Bool().Draw(t, "flag") }
func drawPair(t *rapid.T) Pair   { return Pair{drawText(t), drawText(t)} }

func drawIn[T ~int | ~int64 | ~uint8](t *rapid.T, least, most T) T {
	return T(rapid.Int64Range(int64(least), int64(most)).Draw(t, "choice"))
}

func drawList[T any](t *rapid.T, item func(*rapid.T) T) (items []T) {
	for range drawIn(t, 0, 3) {
		items = append(items, item(t))
	}
	return items
}

func drawEvent(t *rapid.T) *Event {
	return &Event{
		Hook: drawIn(t, RequestHook, ResponseHook), Method: drawText(t), URI: drawText(t), Query: drawText(t),
		Headers: drawList(t, drawPair), ResponseHeaders: drawList(t, drawPair), Status: drawNumber(t), Cookies: drawList(t, drawText),
		Body: drawText(t), HasBody: drawFlag(t), Origin: drawNumber(t), Context: drawList(t, drawPair),
		Origins: drawList(t, func(t *rapid.T) Origin { return Origin{drawNumber(t), drawNumber(t), drawNumber(t), drawText(t)} }),
	}
}

func drawHello(t *rapid.T) message {
	return &Hello{drawList(t, func(t *rapid.T) Defence { return Defence{drawText(t), drawFlag(t), drawText(t)} })}
}

func drawOrder(t *rapid.T) message {
	o := &Order{Verb: drawIn(t, SetData, Run), Slot: drawIn(t, 0, Slots-1), Timeout: drawIn(t, 0, MaxTimeout)}
	switch o.Verb {
	case SetData:
		o.Data = &Data{drawList(t, drawPair), drawList(t, drawPair)}
	case Compile:
		o.Script = &Script{drawText(t), drawText(t)}
	case Run:
		o.Event = drawEvent(t)
	}
	return o
}

func drawResult(t *rapid.T) message {
	r := &Result{Spent: drawIn[time.Duration](t, 0, math.MaxInt64)}
	r.Logs = drawList(t, func(t *rapid.T) Log { return Log{drawIn(t, Debug, Error), drawText(t)} })
	if drawFlag(t) {
		r.Event = drawEvent(t)
	} else if drawFlag(t) {
		r.Failure = &Failure{drawIn(t, Syntax, Causes-1), drawText(t), drawIn(t, 0, math.MaxInt32), drawIn(t, 0, math.MaxInt32)}
	}
	return r
}

func TestStreamsSurviveTheTrip(t *testing.T) {
	messages := rapid.OneOf(rapid.Custom(drawHello), rapid.Custom(drawOrder), rapid.Custom(drawResult))
	rapid.Check(t, func(t *rapid.T) {
		sent := rapid.SliceOfN(messages, 1, 4).Draw(t, "messages")
		var stream []byte
		for _, m := range sent {
			stream = m.Append(stream)
		}
		last := len(sent[len(sent)-1].Append(nil))
		cut := rapid.OneOf(rapid.Just(0), rapid.IntRange(1, last)).Draw(t, "cut")
		r := NewReader(iotest.OneByteReader(bytes.NewReader(stream[:len(stream)-cut])))
		var got []message
		for _, m := range sent {
			if m, err := like(m, r); err == nil {
				got = append(got, m)
			}
		}
		// Compared last, so that a message which a later one has overwritten shows.
		if want := sent[:len(sent)-min(cut, 1)]; !slices.EqualFunc(got, want, func(a, b message) bool { return reflect.DeepEqual(a, b) }) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}

func TestLimits(t *testing.T) {
	text := func(n int) string { return strings.Repeat("x", n) }
	// Each makes the largest message of its kind that is allowed, or with over at 1, the least that is not.
	for name, build := range map[string]func(over int) message{
		"detail":  func(over int) message { return &Hello{[]Defence{{Detail: text(MaxDetail + over)}}} },
		"verb":    func(over int) message { return &Order{Verb: Run + Verb(over), Event: &Event{}} },
		"slot":    func(over int) message { return &Order{Verb: Vet, Slot: Slots - 1 + over} },
		"timeout": func(over int) message { return &Order{Verb: Vet, Timeout: MaxTimeout + time.Duration(over)} },
		"source":  func(over int) message { return &Order{Verb: Compile, Script: &Script{Source: text(MaxSource + over)}} },
		"data": func(over int) message {
			entries := slices.Repeat([]Pair{{Value: text(MaxData / MaxEntries)}}, MaxEntries+over)
			return &Order{Verb: SetData, Data: &Data{KV: entries, Secrets: []Pair{{Value: text(MaxData % MaxEntries)}}}}
		},
		"body":   func(over int) message { return &Result{Event: &Event{Body: text(MaxBody + over)}} },
		"fields": func(over int) message { return &Result{Event: &Event{Headers: make([]Pair, MaxFields+over)}} },
		"event and logs": func(over int) message {
			e := &Event{URI: text(MaxEvent / 2)}
			e.URI += text(MaxEvent - len(appendEvent(nil, e)) + over)
			return &Result{Event: e, Logs: slices.Repeat([]Log{{Text: text(MaxLogged / MaxLogLines)}}, MaxLogLines)}
		},
		"lines": func(over int) message { return &Result{Logs: make([]Log, MaxLogLines+over)} },
		"line":  func(over int) message { return &Result{Logs: []Log{{Text: text(MaxLogLine + over)}}} },
		"logged": func(over int) message {
			return &Result{Logs: append(slices.Repeat([]Log{{Text: text(MaxLogLine)}}, MaxLogged/MaxLogLine), Log{Text: text(over)})}
		},
		"level": func(over int) message { return &Result{Logs: []Log{{Level: Error + Level(over)}}} },
		"cause": func(over int) message { return &Result{Failure: &Failure{Cause: Causes - 1 + Cause(over)}} },
		"message": func(over int) message {
			return &Result{Failure: &Failure{Cause: Threw, Message: text(MaxLogLine + over)}}
		},
		"spent": func(over int) message { return &Result{Spent: -time.Duration(over)} },
	} {
		for over, want := range []error{nil, ErrProtocol} {
			m := build(over)
			if _, err := like(m, NewReader(bytes.NewReader(m.Append(nil)))); !errors.Is(err, want) {
				t.Errorf("%s, %d over: got %v, want %v", name, over, err, want)
			}
		}
	}
}

func TestHugeFrameIsRefusedByItsHead(t *testing.T) {
	for _, sample := range []message{&Hello{}, &Order{}, &Result{}} {
		if _, err := like(sample, NewReader(strings.NewReader("\xff\xff\xff\xff"))); !errors.Is(err, ErrProtocol) {
			t.Errorf("%T: %v", sample, err)
		}
		if _, err := like(sample, NewReader(strings.NewReader(""))); !errors.Is(err, io.EOF) {
			t.Errorf("%T at the end: %v", sample, err)
		}
	}
}

func TestCutSplitsNoCharacter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, limit := rapid.String().Draw(t, "text"), drawIn(t, 0, 20)
		got := Cut(text, limit)
		if !strings.HasPrefix(text, got) || !utf8.ValidString(got) || len(got) > limit || got != text && len(got) <= limit-utf8.UTFMax {
			t.Fatalf("got %q", got)
		}
	})
}

func FuzzHello(f *testing.F)  { fuzzMessage(f, drawHello) }
func FuzzOrder(f *testing.F)  { fuzzMessage(f, drawOrder) }
func FuzzResult(f *testing.F) { fuzzMessage(f, drawResult) }

// fuzzMessage frames its input, so that mutations reach the fields.
func fuzzMessage(f *testing.F, draw func(*rapid.T) message) {
	var sample message
	for seed := range 12 {
		sample = rapid.Custom(draw).Example(seed)
		f.Add(sample.Append(nil)[frameHead:])
	}
	f.Fuzz(func(t *testing.T, fields []byte) {
		r := NewReader(bytes.NewReader(append(binary.LittleEndian.AppendUint32(nil, uint32(len(fields))), fields...)))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		m, err := like(sample, r)
		runtime.ReadMemStats(&after)
		// A byte may stand for a list's item, which takes some words. The rest is for the fuzzer's own goroutines.
		if used := after.TotalAlloc - before.TotalAlloc; used > uint64(128*len(fields)+256<<10) {
			t.Fatalf("%d bytes took %d", len(fields), used)
		}
		if err != nil {
			if !errors.Is(err, ErrProtocol) {
				t.Fatal(err)
			}
			return
		}
		if again, err := like(sample, NewReader(bytes.NewReader(m.Append(nil)))); err != nil || !reflect.DeepEqual(m, again) {
			t.Fatalf("%+v came back as %+v, %v", m, again, err)
		}
	})
}
