// Package addrset holds large sets of addresses in a form that is searched in place.
//
// The form is the same on every machine, and needs no alignment. Opening it reads only
// its header. A lookup searches one node of each of at most seven levels, and allocates
// nothing. Damage can make an answer wrong, and can do nothing else.
package addrset

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"net/netip"
	"runtime"
)

// A set is a header, and a tree for each family. The header has the magic and then the
// number of each family's keys.
//
// The first key that is not below an address decides it, by its reach: the address is in the
// set if it differs from the key in fewer low bits than that. So a prefix takes one key, its
// last address. Any other range takes two: the address before it, which reaches nothing, and
// its last, which reaches all.
//
// A node has keys, and then a byte for the reach of each. The leaves hold the keys in order,
// filled up, at least once, with the highest address and no reach. Each level above holds
// the last key of each node below. The root is first. Numbers are little-endian, with an
// IPv6 key's high half first.
const (
	magic      = "BHADDR\x00\x02"
	headerSize = 64
	maxLevels  = 7
	reachesAll = 129

	width4, fanOut4, size4 = 4, 12, 64
	width6, fanOut6, size6 = 16, 15, 256
)

// shape is a family's: the place of its count in the header, the bytes of a key, and the keys and bytes of a node.
type shape struct{ header, width, fanOut, size int }

var shape4, shape6 = shape{8, width4, fanOut4, size4}, shape{12, width6, fanOut6, size6}

// Set is a compiled set. It is safe for concurrent use.
type Set struct{ v4, v6 tree }

type tree struct {
	// levels has the leaves first.
	levels [maxLevels][]byte
	depth  int
}

var errDamaged = errors.New("the compiled address set is damaged, or of a later release")

// Open returns the set in compiled, which it keeps and does not read through.
func Open(compiled []byte) (*Set, error) {
	if len(compiled) < headerSize || string(compiled[:len(magic)]) != magic {
		return nil, errDamaged
	}
	s := new(Set)
	rest, ok4 := s.v4.open(compiled, compiled[headerSize:], shape4)
	rest, ok6 := s.v6.open(compiled, rest, shape6)
	if !ok4 || !ok6 || len(rest) > 0 {
		return nil, errDamaged
	}
	return s, nil
}

func (t *tree) open(header, data []byte, s shape) (rest []byte, ok bool) {
	keys := binary.LittleEndian.Uint32(header[s.header:])
	if keys > 2*MaxEntries {
		return nil, false
	}
	var sizes [maxLevels]int
	sizes, t.depth = s.levelSizes(int(keys))
	for level := t.depth - 1; level >= 0; level-- {
		if len(data) < sizes[level] {
			return nil, false
		}
		t.levels[level], data = data[:sizes[level]], data[sizes[level]:]
	}
	return data, true
}

// levelSizes returns the bytes of each level of a tree, from the leaves up.
func (s shape) levelSizes(keys int) (sizes [maxLevels]int, depth int) {
	for keys++; keys > 1; depth++ {
		keys = (keys + s.fanOut - 1) / s.fanOut
		sizes[depth] = keys * s.size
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

// The searches find four keys of a node, and then one of those. They do not branch on
// keys, and the loads of a step do not wait for each other.

func (t *tree) contains4(n uint32) bool {
	for at, level := 0, t.depth-1; level >= 0 && at < len(t.levels[level])/size4; level-- {
		if level == 1 {
			t.approach(at, fanOut4*size4)
		}
		node := (*[size4]byte)(t.levels[level][at*size4:])
		key := func(i int) uint32 { return binary.LittleEndian.Uint32(node[i&15*width4:]) }
		below := func(i int) int { return int((uint64(key(i)) - uint64(n)) >> 63) }
		i := 4 * (below(3) + below(7))
		if i += below(i) + below(i+1) + below(i+2); level == 0 {
			return bits.Len32(key(i)^n) < int(node[fanOut4*width4+i])
		}
		at = at*fanOut4 + i
	}
	return false
}

func (t *tree) contains6(n number) bool {
	for at, level := 0, t.depth-1; level >= 0 && at < len(t.levels[level])/size6; level-- {
		if level == 1 {
			t.approach(at, fanOut6*size6)
		}
		node := (*[size6]byte)(t.levels[level][at*size6:])
		key := func(i int) number {
			raw := node[i&15*width6:]
			return number{binary.LittleEndian.Uint64(raw), binary.LittleEndian.Uint64(raw[8:])}
		}
		below := func(i int) int {
			k := key(i)
			_, borrow := bits.Sub64(k.low, n.low, 0)
			_, borrow = bits.Sub64(k.high, n.high, borrow)
			return int(borrow)
		}
		// The last key is never below. Reading it fetches the last quarter with the others.
		i := 4 * (below(3) + below(7) + below(11) + below(14))
		if i += below(i) + below(i+1) + below(i+2); level == 0 {
			return key(i).differing(n) < int(node[fanOut6*width6+i&15])
		}
		at = at*fanOut6 + i
	}
	return false
}

// approach reads a byte amid the leaves under a node, which take so many bytes, so that the
// processor looks up their page while it waits for the node.
func (t *tree) approach(node, bytes int) {
	if at := node*bytes + bytes/2; at < len(t.levels[0]) {
		runtime.KeepAlive(t.levels[0][at])
	}
}
