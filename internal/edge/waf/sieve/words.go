package sieve

import (
	"math/bits"
	"slices"
	"sort"
	"strings"
)

// Words finds any of a list of words, whatever the case of their ASCII letters.
// It takes little more memory than the words do.
type Words struct {
	// text is the words in order. Each ends where the next starts.
	text   string
	starts []uint32
	// heads has a bit for the hash of each word's first bytes, as many as head says.
	heads []uint64
	head  int
	shift uint
}

// NewWords takes words in lower case, none of them empty.
func NewWords(words []string) *Words {
	words = slices.Compact(slices.Sorted(slices.Values(words)))
	size := bits.Len(uint(len(words))) + 6
	w := &Words{text: strings.Join(words, ""), starts: make([]uint32, 1, len(words)+1), heads: make([]uint64, 1<<size/64), head: 4, shift: uint(32 - size)}
	for i, word := range words {
		w.starts, w.head = append(w.starts, w.starts[i]+uint32(len(word))), min(w.head, len(word))
	}
	for _, word := range words {
		var window uint32
		for _, b := range []byte(word[:w.head]) {
			window = window<<8 | uint32(b)
		}
		bit := w.hash(window)
		w.heads[bit/64] |= 1 << (bit % 64)
	}
	return w
}

func (w *Words) hash(window uint32) uint32 {
	return window << (uint(32-8*w.head) & 31) * 0x9e3779b1 >> (w.shift & 31)
}

func lower(b byte) byte {
	if b-'A' <= 'Z'-'A' {
		b += 'a' - 'A'
	}
	return b
}

// Find returns the longest of the words that begin first in text. Length is zero if there is none, or spend ends the work.
func (w *Words) Find(text string, spend Spend) (start, length int) {
	var window uint32
	work := 0
	for at := 0; at < len(text) && length == 0; at++ {
		window = window<<8 | uint32(lower(text[at]))
		if bit := w.hash(window); w.heads[bit/64]>>(bit%64)&1 != 0 && at+1 >= w.head {
			start = at + 1 - w.head
			length = w.longest(text[start:], &work)
		}
		if work += 2; work > stride {
			if !spend(work) {
				return 0, 0
			}
			work = 0
		}
	}
	spend(work)
	return start, length
}

// longest returns the length of the longest word that text begins with.
func (w *Words) longest(text string, work *int) int {
	compare := func(index int) (word string, same int) {
		word = w.text[w.starts[index]:w.starts[index+1]]
		for same < min(len(word), len(text)) && word[same] == lower(text[same]) {
			same++
		}
		*work += 10 + same
		return word, same
	}
	// If the last word that sorts before text is not its start, no longer start than they share is a word.
	for count := len(w.starts) - 1; len(text) >= w.head; {
		count = sort.Search(count, func(index int) bool {
			word, same := compare(index)
			return same < len(word) && (same == len(text) || word[same] > lower(text[same]))
		})
		if count == 0 {
			break
		}
		word, same := compare(count - 1)
		if same == len(word) {
			return same
		}
		text = text[:same]
	}
	return 0
}
