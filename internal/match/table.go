package match

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// table is a regexp as a deterministic automaton over ASCII. It takes one look-up for a
// byte, which is tens of times less than package regexp does. It has no answer for other text.
type table struct {
	// column groups the bytes that the regexp does not tell apart.
	column [256]uint8
	// next has a row for each state, and in it the next state for each column. A state is
	// the offset of its row, and the first is at firstState.
	next []uint16
}

// The states that end a run, and the first that does not.
const (
	undecided = iota
	rejected
	accepted
	firstState
)

// The first two columns.
const (
	notASCII = iota
	endOfText
)

// A regexp that needs more entries, or more steps to work them out, gets no table.
const (
	maxEntries    = 4 << 10
	maxTableSteps = 200_000
)

func (t *table) memory() int { return len(t.column) + sliceSize + 2*cap(t.next) }

// run returns one of the states that end a run, and how many bytes it took.
func (t *table) run(text string) (verdict uint16, read int) {
	state, next := uint(firstState), t.next
	for i := range len(text) {
		if state = uint(next[state+uint(t.column[text[i]])]); state < firstState {
			return uint16(state), i
		}
	}
	return next[state+endOfText], len(text)
}

// tableState is the instructions that are to run next, and the kind of byte before them.
type tableState struct {
	threads []uint32
	before  rune
}

// tabulator makes a table by the subset construction.
type tabulator struct {
	program *syntax.Prog
	// anchored says that a match can start only where the text does.
	anchored bool
	// samples has a character of each column.
	samples []rune
	states  []tableState
	index   map[string]uint16
	steps   int

	seen []int // by instruction, the last round that reached it
	// round counts calls of advance.
	round int
}

// newTable returns nil if the table would be too large.
func newTable(program *syntax.Prog) *table {
	if len(program.Inst)*utf8.RuneSelf > maxTableSteps {
		return nil
	}
	b := tabulator{
		program: program, anchored: program.StartCond()&syntax.EmptyBeginText != 0,
		index: map[string]uint16{}, seen: make([]int, len(program.Inst)),
	}
	t := &table{column: b.columns(), next: make([]uint16, firstState)}
	b.state(tableState{[]uint32{uint32(program.Start)}, -1})
	for i := 0; i < len(b.states); i++ {
		t.next = append(t.next, undecided)
		for _, sample := range b.samples[endOfText:] {
			t.next = append(t.next, b.advance(b.states[i], sample))
		}
		if len(b.states)*len(b.samples) > maxEntries || b.steps > maxTableSteps {
			return nil
		}
	}
	t.next = slices.Clone(t.next)
	return t
}

func (b *tabulator) columns() (column [256]uint8) {
	b.samples = []rune{notASCII: utf8.RuneError, endOfText: -1}
	known := map[string]uint8{}
	var signature []byte
	for c := range rune(utf8.RuneSelf) {
		signature = append(signature[:0], byte(kindOf(c)))
		for i := range b.program.Inst {
			if takes(&b.program.Inst[i], c) {
				signature = binary.AppendUvarint(signature, uint64(i))
			}
		}
		if known[string(signature)] == 0 {
			known[string(signature)], b.samples = uint8(len(b.samples)), append(b.samples, c)
		}
		column[c] = known[string(signature)]
	}
	return column
}

// kindOf returns a character that is the same as c to ^, $ and \b.
func kindOf(c rune) rune {
	switch {
	case c == '\n':
		return c
	case syntax.IsWordChar(c):
		return 'a'
	}
	return ' '
}

func takes(inst *syntax.Inst, c rune) bool {
	switch inst.Op {
	case syntax.InstRune, syntax.InstRune1:
		return inst.MatchRune(c)
	case syntax.InstRuneAnyNotNL:
		return c != '\n'
	}
	return inst.Op == syntax.InstRuneAny
}

// advance returns the state that follows from on reading c, or with -1 the end of the text.
func (b *tabulator) advance(from tableState, c rune) uint16 {
	var threads []uint32
	context := syntax.EmptyOpContext(from.before, c)
	b.round++
	for stack := append(make([]uint32, 0, 64), from.threads...); len(stack) > 0; b.steps++ {
		at := stack[len(stack)-1]
		if stack = stack[:len(stack)-1]; b.seen[at] == b.round {
			continue
		}
		b.seen[at] = b.round
		switch inst := &b.program.Inst[at]; inst.Op {
		case syntax.InstMatch:
			return accepted
		case syntax.InstAlt, syntax.InstAltMatch:
			stack = append(stack, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			stack = append(stack, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^context == 0 {
				stack = append(stack, inst.Out)
			}
		default:
			if c >= 0 && takes(inst, c) {
				threads = append(threads, inst.Out)
			}
		}
	}
	if !b.anchored {
		threads = append(threads, uint32(b.program.Start))
	}
	if c < 0 || len(threads) == 0 {
		return rejected
	}
	slices.Sort(threads)
	return b.state(tableState{slices.Compact(threads), kindOf(c)})
}

func (b *tabulator) state(s tableState) uint16 {
	key := append(make([]byte, 0, 64), byte(s.before))
	for _, thread := range s.threads {
		key = binary.AppendUvarint(key, uint64(thread))
	}
	state, ok := b.index[string(key)]
	if !ok {
		state = uint16(firstState + len(b.states)*len(b.samples))
		b.index[string(key)], b.states = state, append(b.states, s)
	}
	return state
}
