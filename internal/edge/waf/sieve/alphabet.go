package sieve

import "regexp/syntax"

// Alphabet has a bit for each group of bytes that a text draws on.
type Alphabet uint8

// unusual stands for all the bytes that no other group has.
const unusual Alphabet = 1 << 7

var groups = func() (of [256]Alphabet) {
	for b := range of {
		of[b] = unusual
	}
	for i, members := range []string{"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", "0123456789", " ", ".", "-_", "/:", ",@+?=&"} {
		for _, b := range []byte(members) {
			of[b] = 1 << i
		}
	}
	return of
}()

// AlphabetOf returns a text's.
func AlphabetOf(text string) (a Alphabet) {
	for at := 0; at < len(text) && a < unusual; at++ {
		a |= groups[text[at]]
	}
	return a
}

// Excludes reports whether no text of that alphabet can match.
func (p *Pattern) Excludes(a Alphabet, spend Spend) bool {
	if a >= unusual || p.program == nil {
		return false
	}
	word, shift := &p.alphabets[a/32], a%32*2
	if known := Answer(word.Load() >> shift & 3); known != Unknown {
		return known == No
	}
	answer := p.reaches(a)
	word.Or(uint64(answer) << shift)
	spend(5 * len(p.program))
	return answer == No
}

// reaches reports whether those bytes lead to a match, if every assertion holds.
func (p *Pattern) reaches(a Alphabet) Answer {
	var usable classSet
	for b, group := range groups {
		if class := p.bytes[b]; group&a != 0 {
			usable[class/64] |= 1 << (class % 64)
		}
	}
	seen := make([]bool, len(p.program))
	for stack := []uint32{p.start}; len(stack) > 0; {
		pc := stack[len(stack)-1]
		if stack = stack[:len(stack)-1]; seen[pc] {
			continue
		}
		seen[pc] = true
		switch in := p.program[pc]; syntax.InstOp(in.arg) {
		case syntax.InstMatch:
			return Yes
		case syntax.InstFail:
		case syntax.InstRune:
			if set := &p.sets[in.arg>>8]; set[0]&usable[0]|set[1]&usable[1]|set[2]&usable[2]|set[3]&usable[3] != 0 {
				stack = append(stack, in.out)
			}
		case syntax.InstAlt, syntax.InstAltMatch:
			stack = append(stack, in.out, in.arg>>8)
		default:
			stack = append(stack, in.out)
		}
	}
	return No
}
