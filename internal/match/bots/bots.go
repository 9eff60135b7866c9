// Package bots tells bots by their user agents, and verifies the good ones by address.
//
// No client is good by its user agent alone. Classifying reads a bounded part of the agent
// once, and allocates nothing.
package bots

import (
	"net/netip"
	"strings"

	"github.com/bulkhead/bulkhead/internal/match/addrset"
)

// Class is a kind of client.
type Class uint8

// The classes. Their numbers are in compiled lists.
const (
	None Class = iota
	Good
	Bad
	Unknown
)

// ClassNames has the name of each Class.
var ClassNames = [...]string{"none", "good", "bad", "unknown"}

func (c Class) String() string { return ClassNames[c] }

// maxAgent is how much of a user agent is searched. No browser's is longer.
const maxAgent = 1024

type bot struct {
	class Class
	name  string
	// words are in lower case. A star at either end lets more letters stand there.
	words []string
	// ranges is nil where none are known.
	ranges *addrset.Set
	// owners is where it may have further ranges. It is nil for a supplied bot, whose ranges are taken to be whole.
	owners *addrset.Set
}

type word struct {
	text               string
	openStart, openEnd bool
	of                 *bot
}

// List is a compiled list. It is safe for concurrent use.
type List struct {
	// words is by their first three bytes, and starts has a bit for the hash of each key.
	words  map[uint32][]word
	starts [1 << 10]uint64
}

func hash(start uint32) uint32 { return start * 0x9e3779b1 >> 16 }

// startOf makes a key of three bytes, the same in any letter case.
func startOf(a, b, c byte) uint32 { return uint32(a) | uint32(b)<<8 | uint32(c)<<16 | 0x202020 }

// next returns the first place, at or after from, where a word may start, or -1.
func (l *List) next(agent []byte, from int) int {
	for i := from; i < len(agent)-2; i++ {
		if h := hash(startOf(agent[i], agent[i+1], agent[i+2])); l.starts[h/64]&(1<<(h%64)) != 0 {
			return i
		}
	}
	return -1
}

func newList(bots []bot) *List {
	l := &List{words: map[uint32][]word{}}
	for i := range bots {
		for _, text := range bots[i].words {
			w := word{strings.Trim(text, "*"), text[0] == '*', text[len(text)-1] == '*', &bots[i]}
			start := startOf(w.text[0], w.text[1], w.text[2])
			l.words[start] = append(l.words[start], w)
			l.starts[hash(start)/64] |= 1 << (hash(start) % 64)
		}
	}
	return l
}

var lower = func() (table [256]byte) {
	for c := range table {
		if table[c] = byte(c); 'A' <= c && c <= 'Z' {
			table[c] += 'a' - 'A'
		}
	}
	return table
}()

func isLetter(c byte) bool { return lower[c]-'a' < 26 }

func hasPrefix(text []byte, prefix string) bool {
	if len(text) < len(prefix) {
		return false
	}
	for i := range len(prefix) {
		if lower[text[i]] != prefix[i] {
			return false
		}
	}
	return true
}

func (w *word) isAt(agent []byte, at int) bool {
	end := at + len(w.text)
	return (w.openStart || at == 0 || !isLetter(agent[at-1])) && hasPrefix(agent[at:], w.text) &&
		(w.openEnd || end == len(agent) || !isLetter(agent[end]))
}

// Where an agent has the words of several bots, the highest of these counts.
const (
	generic = 1 + iota
	named
	impostor
	verified
	attacker
)

func (w *word) judge(address netip.Addr) (class Class, rank int) {
	switch b := w.of; {
	case b.class == Bad:
		return Bad, attacker
	case b.ranges != nil && b.ranges.Contains(address):
		return Good, verified
	case b.ranges != nil && (b.owners == nil || !b.owners.Contains(address)):
		return Bad, impostor
	case w.openStart || w.openEnd:
		return Unknown, generic
	}
	return Unknown, named
}

// Classify returns a client's class and name. The name is not part of the list's bytes.
// It is empty for a client that the list does not name.
func (l *List) Classify(agent []byte, address netip.Addr) (class Class, name string) {
	if len(agent) > maxAgent || !hasPrefix(agent, "mozilla/") && !hasPrefix(agent, "opera/") {
		class, agent = Unknown, agent[:min(len(agent), maxAgent)]
	}
	best, excused := 0, 0
	for i := l.next(agent, 0); i >= 0; i = l.next(agent, max(i+1, excused)) {
		words := l.words[startOf(agent[i], agent[i+1], agent[i+2])]
		for j := range words {
			if w := &words[j]; !w.isAt(agent, i) {
				continue
			} else if w.of.class == None {
				excused = i + len(w.text)
				break
			} else if judged, rank := w.judge(address); rank > best {
				best, class, name = rank, judged, w.of.name
			}
		}
	}
	return class, name
}
