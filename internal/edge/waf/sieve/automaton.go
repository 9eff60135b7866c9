package sieve

import (
	"encoding/binary"
	"math"
	"regexp/syntax"
	"slices"
	"sync"
	"unicode/utf8"
)

// Answer is whether a text matches.
type Answer uint8

// Unknown is the answer where an automaton would be slower than package regexp, or Spend has ended the work.
const (
	Unknown Answer = iota
	No
	Yes
)

// A table's entry is one of these, or the offset of the next state's row.
const (
	unmade = iota
	accepted
	rejected
	firstRow
)

// table is the states that a Pattern has made so far.
type table struct {
	next []uint16
	// A state's name is the kind of the rune before, or zero at the start, and then the instructions that wait.
	names []string
	rows  map[string]uint16
}

// Cache bounds the memory of the states of the Patterns that are used with it. When it is
// full, the Pattern with most forgets them. So texts that are made to fill it cost others
// only the few states that they need of that Pattern.
type Cache struct {
	// Limit is in bytes.
	Limit int

	mu    sync.Mutex
	size  int
	sizes map[*Pattern]int
}

func (c *Cache) grow(p *Pattern, bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sizes == nil {
		c.sizes = map[*Pattern]int{}
	}
	c.sizes[p] += bytes
	for c.size += bytes; c.size > c.Limit; {
		largest := p
		for user, size := range c.sizes {
			if size > c.sizes[largest] {
				largest = user
			}
		}
		largest.mu.Lock()
		largest.table = nil
		largest.mu.Unlock()
		c.size -= c.sizes[largest]
		delete(c.sizes, largest)
	}
}

const (
	// piece is how many bytes are read with the lock held, and stride how much work on new states is done.
	piece  = 16 << 10
	stride = 50_000
	// A text may make freeStates transitions, and one more for each bytesPerState of its length.
	freeStates    = 1024
	bytesPerState = 16
	// stateSize is what a state takes beside its row and its name.
	stateSize = 64
)

// walk is a text's way through a Pattern.
type walk struct {
	text              string
	state             string
	made, work, grown int
}

// Match reports whether the pattern matches anywhere in text.
func (p *Pattern) Match(text string, cache *Cache, spend Spend) Answer {
	if p.program == nil {
		return Unknown
	}
	w := walk{text: text, state: startState}
	for w.made <= freeStates+len(text)/bytesPerState {
		w.work, w.grown = 20, 0
		answer := p.advance(&w)
		if w.grown > 0 {
			cache.grow(p, w.grown)
		}
		if !spend(w.work) || answer != Unknown {
			return answer
		}
	}
	return Unknown
}

const startState = "\x00"

// advance takes a walk one piece further.
func (p *Pattern) advance(w *walk) Answer {
	p.mu.Lock()
	defer p.mu.Unlock()
	row, text, at := firstRow, w.text, 0
	if p.table == nil || w.state != startState {
		row = p.row(w, w.state)
	}
	for end := min(len(text), piece); ; {
		next := p.table.next
		for ; at < end && text[at] < utf8.RuneSelf; at++ {
			to := int(next[row+int(p.bytes[text[at]])])
			if to < firstRow {
				break
			}
			row = to
		}
		if at >= end && at < len(text) || w.work > stride {
			w.text, w.state, w.work = text[at:], p.table.names[(row-firstRow)/len(p.samples)], w.work+2*at
			return Unknown
		}
		class, size := len(p.samples)-1, 0
		switch {
		case at == len(text):
		case p.binary || text[at] < utf8.RuneSelf:
			class, size = int(p.bytes[text[at]]), 1
		default:
			var r rune
			r, size = utf8.DecodeRuneInString(text[at:])
			class, w.work = int(p.class(r)), w.work+10
		}
		to := int(next[row+class])
		if to == unmade {
			to = p.step(w, row, class)
		}
		if row, at = to, at+size; to < firstRow {
			w.work += 2 * at
			return [...]Answer{accepted: Yes, rejected: No}[to]
		}
	}
}

// row returns a state's row, in a new table if the old is full.
func (p *Pattern) row(w *walk, name string) int {
	if p.table != nil {
		if row, ok := p.table.rows[name]; ok {
			return int(row)
		}
	}
	if p.table == nil || len(p.table.next) > math.MaxUint16 {
		p.table = &table{next: make([]uint16, firstRow), rows: map[string]uint16{}}
		if name != startState {
			p.row(w, startState)
		}
	}
	t := p.table
	row, held := len(t.next), cap(t.next)
	t.next, t.names, t.rows[name] = append(t.next, make([]uint16, len(p.samples))...), append(t.names, name), uint16(row)
	w.grown += stateSize + len(name) + 2*(cap(t.next)-held)
	return row
}

// scratch is what step works with.
type scratch struct {
	seen         [maxInstructions / 64]uint64
	stack, found []uint32
	name         []byte
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// step makes the transition from a row by a class.
func (p *Pattern) step(w *walk, row, class int) (to int) {
	s, t := scratches.Get().(*scratch), p.table
	defer scratches.Put(s)
	name := t.names[(row-firstRow)/len(p.samples)]
	before, r := rune(name[0]), p.samples[class]
	if before == 0 {
		before = -1
	}
	holds := syntax.EmptyOpContext(before, r)
	clear(s.seen[:(len(p.program)+63)/64])
	s.stack, s.found = append(s.stack[:0], p.start), s.found[:0]
	for at := 1; at < len(name); at += 2 {
		s.stack = append(s.stack, uint32(name[at])|uint32(name[at+1])<<8)
	}
	w.made, w.work = w.made+1, w.work+300
	for len(s.stack) > 0 && to != accepted {
		pc := s.stack[len(s.stack)-1]
		if s.stack = s.stack[:len(s.stack)-1]; s.seen[pc/64]>>(pc%64)&1 != 0 {
			continue
		}
		s.seen[pc/64] |= 1 << (pc % 64)
		w.work += 10
		switch in := p.program[pc]; syntax.InstOp(in.arg) {
		case syntax.InstMatch:
			to = accepted
		case syntax.InstRune:
			if p.sets[in.arg>>8][class/64]>>(class%64)&1 != 0 {
				s.found = append(s.found, in.out)
			}
		case syntax.InstAlt, syntax.InstAltMatch:
			s.stack = append(s.stack, in.out, in.arg>>8)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(in.arg>>8)&^holds == 0 {
				s.stack = append(s.stack, in.out)
			}
		case syntax.InstCapture, syntax.InstNop:
			s.stack = append(s.stack, in.out)
		default:
		}
	}
	switch {
	case to == accepted:
	case r < 0:
		to = rejected
	default:
		slices.Sort(s.found)
		s.name = append(s.name[:0], p.kind(r))
		for _, pc := range slices.Compact(s.found) {
			s.name = binary.LittleEndian.AppendUint16(s.name, uint16(pc))
		}
		if to = int(t.rows[string(s.name)]); to == unmade {
			to = p.row(w, string(s.name))
		}
	}
	// If the table was full, this goes into the one that was dropped.
	t.next[row+class] = uint16(to)
	return to
}
