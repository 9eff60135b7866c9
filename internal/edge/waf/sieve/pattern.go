// Package sieve tells quickly, and in little memory, whether a text matches a regular
// expression or has one of many words.
//
// Its answers are exact, or Unknown. Time grows with the text's length and no faster, memory
// is bounded, and long work is done in pieces with no lock held in between. All its types are
// safe for concurrent use.
package sieve

import (
	"maps"
	"regexp/syntax"
	"slices"
	"sync"
	"sync/atomic"
	"unicode"
	"unicode/utf8"
)

// Spend is told the nanoseconds that a piece of work is estimated to take. False ends the work.
type Spend func(ns int) bool

// Pattern is a regular expression, run as an automaton whose states are made as texts need them.
type Pattern struct {
	program []instruction
	start   uint32
	binary  bool
	asserts syntax.EmptyOp

	// Runes that no instruction tells apart form a class. The class after the last is the text's end.
	// The runes from bounds[i] on are of class classes[i], and samples has one rune of each class.
	bytes   [256]uint8
	bounds  []rune
	classes []uint8
	samples []rune
	// sets has, for each set of runes that an instruction takes, a bit for each class.
	sets []classSet

	// alphabets has two bits for each: the Answer of reaches.
	alphabets [unusual / 32]atomic.Uint64

	mu    sync.Mutex
	table *table
}

type classSet [4]uint64

type instruction struct {
	out uint32
	// arg has the operation in its low byte. Above it is the other branch, the assertion, or an index of sets.
	arg uint32
}

// maxInstructions bounds the work of making one state.
const maxInstructions = 1 << 16

// Compile takes what package regexp does. A binary pattern takes each byte as a rune.
func Compile(expression string, binary bool) (*Pattern, error) {
	tree, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil, err
	}
	source, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return nil, err
	}
	if len(source.Inst) > maxInstructions {
		return new(Pattern), nil
	}
	p := &Pattern{program: make([]instruction, len(source.Inst)), start: uint32(source.Start), binary: binary}
	var sets []*syntax.Inst
	known := map[string]uint32{}
	var key []byte
	for pc := range source.Inst {
		from := &source.Inst[pc]
		op, arg := from.Op, from.Arg
		switch op {
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			key = append(key[:0], byte(syntax.Flags(arg)&syntax.FoldCase))
			for _, r := range from.Rune {
				key = append(key, byte(r), byte(r>>8), byte(r>>16))
			}
			index, ok := known[string(key)]
			if !ok {
				index = uint32(len(sets))
				known[string(key)], sets = index, append(sets, from)
			}
			op, arg = syntax.InstRune, index
		case syntax.InstEmptyWidth:
			p.asserts |= syntax.EmptyOp(arg)
		default:
		}
		p.program[pc] = instruction{from.Out, arg<<8 | uint32(op)}
	}
	if !p.classify(sets) {
		return new(Pattern), nil
	}
	return p, nil
}

// classify reports whether the classes are few enough.
func (p *Pattern) classify(sets []*syntax.Inst) bool {
	edges := map[rune]bool{0: true}
	mark := func(ranges ...rune) {
		for pair := range slices.Chunk(ranges, 2) {
			edges[pair[0]], edges[pair[1]+1] = true, true
		}
	}
	mark('\n', '\n', '0', '9', 'A', 'Z', '_', '_', 'a', 'z')
	for _, set := range sets {
		if len(set.Rune) != 1 {
			mark(set.Rune...)
			continue
		}
		first := set.Rune[0]
		mark(first, first)
		for r := unicode.SimpleFold(first); r != first; r = unicode.SimpleFold(r) {
			mark(r, r)
		}
	}
	p.sets = make([]classSet, len(sets))
	known, signature := map[string]uint8{}, make([]byte, len(sets)+2)
	for _, r := range slices.Sorted(maps.Keys(edges)) {
		clear(signature)
		signature[len(sets)] = p.kind(r)
		for i, set := range sets {
			if set.MatchRune(r) {
				signature[i] = 1
			}
		}
		class, ok := known[string(signature)]
		if !ok {
			if len(p.samples) == 255 {
				return false
			}
			class = uint8(len(p.samples))
			known[string(signature)], p.samples = class, append(p.samples, r)
			for i := range sets {
				p.sets[i][class/64] |= uint64(signature[i]) << (class % 64)
			}
		}
		if len(p.classes) == 0 || p.classes[len(p.classes)-1] != class {
			p.bounds, p.classes = append(p.bounds, r), append(p.classes, class)
		}
	}
	for b := range p.bytes {
		p.bytes[b] = p.class(rune(b))
	}
	p.samples = append(p.samples, -1)
	return true
}

func (p *Pattern) class(r rune) uint8 {
	at, found := slices.BinarySearch(p.bounds, r)
	if !found {
		at--
	}
	return p.classes[at]
}

// kind returns a byte that the pattern's assertions cannot tell from r.
func (p *Pattern) kind(r rune) byte {
	switch {
	case r == '\n' && p.asserts&(syntax.EmptyBeginLine|syntax.EmptyEndLine) != 0:
		return '\n'
	case r < utf8.RuneSelf && syntax.IsWordChar(r) && p.asserts&(syntax.EmptyWordBoundary|syntax.EmptyNoWordBoundary) != 0:
		return 'a'
	}
	return ' '
}
