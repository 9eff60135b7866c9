// Package tally counts tenants' traffic, in a form that is the same in a worker, in an
// agent and in control.
//
// Everything here adds up: counts that are merged in any order and any grouping give the
// same sums and the same percentiles. Only the firewall's rules and its latest blocks are
// cut to a length.
package tally

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"
	"time"
)

// The lengths of steps, in seconds. Workers count in fine ones.
const (
	Fine   = 10
	Coarse = 300
)

// Series is steps in packed form, in any order and with repeats, so that two are merged by
// appending. A step is its time and its length, and then pairs: a counter's number or else
// ruleMark and a name, and a count. All numbers are varints. Reading ends at any damage.
type Series []byte

const ruleMark = 0xff

// Append returns the series with one more step.
func (s Series) Append(step *Step) Series {
	body := make([]byte, 0, 256)
	for i, count := range &step.Counts {
		if count > 0 {
			body = binary.AppendUvarint(append(body, byte(i)), count)
		}
	}
	for _, r := range step.TopRules(MaxRules) {
		body = binary.AppendUvarint(append(append(body, ruleMark, byte(len(r.Rule))), r.Rule...), r.Requests)
	}
	s = binary.AppendUvarint(s, uint64(step.At))
	return append(binary.AppendUvarint(s, uint64(len(body))), body...)
}

type record struct {
	at   int64
	body []byte
}

// lastSecond is later than any clock, and far from overflow.
const lastSecond = 1 << 40

func (s Series) records(into []record) []record {
	for len(s) > 0 {
		at, n := binary.Uvarint(s)
		if n <= 0 || at > lastSecond {
			break
		}
		size, m := binary.Uvarint(s[n:])
		if m <= 0 || size > uint64(len(s)-n-m) {
			break
		}
		into, s = append(into, record{int64(at), s[n+m:][:size]}), s[n+m:][size:]
	}
	return into
}

func (s *Step) addPacked(body []byte) {
	for len(body) > 1 {
		number, rest := body[0], body[1:]
		var rule []byte
		if number == ruleMark {
			size := int(rest[0])
			if size >= len(rest) {
				return
			}
			rule, rest = rest[1:][:size], rest[1+size:]
		}
		count, n := binary.Uvarint(rest)
		if n <= 0 {
			return
		}
		if body = rest[n:]; number == ruleMark {
			s.addRule(string(rule), count)
		} else if int(number) < len(s.Counts) {
			s.Counts[number] += count
		}
	}
}

// Steps yields the sums for steps of a width in seconds, oldest first. Those with nothing in
// them are left out. Each overwrites the last.
func (s Series) Steps(width int64) iter.Seq[*Step] {
	return func(yield func(*Step) bool) {
		records := s.records(make([]record, 0, 32))
		slices.SortFunc(records, func(a, b record) int { return cmp.Compare(a.at, b.at) })
		for step := new(Step); len(records) > 0; {
			*step = Step{At: records[0].at / width * width}
			for ; len(records) > 0 && records[0].at < step.At+width; records = records[1:] {
				step.addPacked(records[0].body)
			}
			if !yield(step) {
				return
			}
		}
	}
}

// Compact returns the series with one step of a width for each time, oldest first.
func (s Series) Compact(width int64) (compact Series) {
	for step := range s.Steps(width) {
		compact = compact.Append(step)
	}
	return compact
}

// StepAt returns the start of the step of a width that a time is in.
func StepAt(at time.Time, width int64) int64 { return at.Unix() / width * width }
