// Package addrset holds large sets of addresses in a form that is searched in place.
//
// The form is the same on every machine, and needs no alignment. Opening it reads only
// its header. A lookup reads one node of each of at most seven levels, and allocates
// nothing. Damage can make an answer wrong, and can do nothing else.
package addrset

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"net/netip"
)

// A set is a header, and a tree for each family. The header has the magic and then, for
// each family, the number of its keys and whether the lowest address is in the set.
//
// A key is the last address before membership changes, so the number of keys below an
// address says whether it is in the set. The leaves hold the keys in order, filled up with
// the highest address, at least once. Each level above holds the last key of each node
// below. The root is first. Numbers are little-endian, with an IPv6 key's high half first.
const (
	magic      = "BHADDR\x00\x01"
	headerSize = 64
	fanOut     = 16
	maxLevels  = 7

	width4, width6 = 4, 16
)

// Set is a compiled set. It is safe for concurrent use.
type Set struct{ v4, v6 tree }

type tree struct {
	// levels has the leaves first.
	levels [maxLevels][]byte
	depth  int
	// lowest is 1 if the family's lowest address is in the set.
	lowest int
}

var errDamaged = errors.New("the compiled address set is damaged, or of a later release")

// Open returns the set in compiled, which it keeps and does not read through.
func Open(compiled []byte) (*Set, error) {
	if len(compiled) < headerSize || string(compiled[:len(magic)]) != magic {
		return nil, errDamaged
	}
	s := new(Set)
	rest, ok4 := s.v4.open(compiled[8:], compiled[headerSize:], width4)
	rest, ok6 := s.v6.open(compiled[16:], rest, width6)
	if !ok4 || !ok6 || len(rest) > 0 {
		return nil, errDamaged
	}
	return s, nil
}

func (t *tree) open(header, data []byte, width int) (rest []byte, ok bool) {
	keys := binary.LittleEndian.Uint32(header)
	if keys > 2*MaxEntries {
		return nil, false
	}
	var sizes [maxLevels]int
	sizes, t.depth = levelSizes(int(keys), width)
	t.lowest = int(header[4] & 1)
	for level := t.depth - 1; level >= 0; level-- {
		if len(data) < sizes[level] {
			return nil, false
		}
		t.levels[level], data = data[:sizes[level]], data[sizes[level]:]
	}
	return data, true
}

// levelSizes returns the bytes of each level of a tree, from the leaves up.
func levelSizes(keys, width int) (sizes [maxLevels]int, depth int) {
	for keys++; keys > 1; depth++ {
		keys = (keys + fanOut - 1) / fanOut
		sizes[depth] = keys * fanOut * width
	}
	return sizes, depth
}

// Contains reports whether the set has the address. It keeps nothing of the set's bytes.
// An IPv4-mapped address counts as IPv4.
func (s *Set) Contains(address netip.Addr) bool {
	n := numberOf(address)
	if address.Is4() || address.Is4In6() {
		return s.v4.contains4(uint32(n.low))
	}
	return address.IsValid() && s.v6.contains6(n)
}

// The searches find a quarter of a node, and then a key in it. They do not branch on
// keys, and the loads of a step do not wait for each other.

func (t *tree) contains4(n uint32) bool {
	const size = fanOut * width4
	at := 0
	for level := t.depth - 1; level >= 0; level-- {
		if at >= len(t.levels[level])/size {
			return false
		}
		node := (*[size]byte)(t.levels[level][at*size:])
		below := func(i int) int {
			return int((uint64(binary.LittleEndian.Uint32(node[i%fanOut*width4:])) - uint64(n)) >> 63)
		}
		i := 4 * (below(3) + below(7) + below(11))
		at = at*fanOut + i + below(i) + below(i+1) + below(i+2)
	}
	return at&1 != t.lowest
}

func (t *tree) contains6(n number) bool {
	const size = fanOut * width6
	at := 0
	for level := t.depth - 1; level >= 0; level-- {
		if at >= len(t.levels[level])/size {
			return false
		}
		node := (*[size]byte)(t.levels[level][at*size:])
		below := func(i int) int {
			key := node[i&(fanOut-1)*width6:]
			_, borrow := bits.Sub64(binary.LittleEndian.Uint64(key[8:]), n.low, 0)
			_, borrow = bits.Sub64(binary.LittleEndian.Uint64(key), n.high, borrow)
			return int(borrow)
		}
		// The last key is never below. Reading it fetches the last quarter with the others.
		i := 4 * (below(3) + below(7) + below(11) + below(15))
		at = at*fanOut + i + below(i) + below(i+1) + below(i+2)
	}
	return at&1 != t.lowest
}
