package addrset

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"net/netip"
	"slices"
)

// MaxEntries is the most addresses and ranges that a set is made from.
const MaxEntries = 10_000_000

// number is an address as 128 bits.
type number struct{ high, low uint64 }

func numberOf(address netip.Addr) number {
	raw := address.As16()
	return number{binary.BigEndian.Uint64(raw[:]), binary.BigEndian.Uint64(raw[8:])}
}

func (n number) compare(other number) int {
	if n.high != other.high {
		return cmp.Compare(n.high, other.high)
	}
	return cmp.Compare(n.low, other.low)
}

func (n number) previous() number {
	low, borrow := bits.Sub64(n.low, 1, 0)
	return number{n.high - borrow, low}
}

// differing counts the low bits, up to the highest in which two numbers differ.
func (n number) differing(other number) int {
	if n.high != other.high {
		return 64 + bits.Len64(n.high^other.high)
	}
	return bits.Len64(n.low ^ other.low)
}

// span includes both its ends.
type span struct{ first, last number }

func (s span) isPrefix() bool {
	set := bits.OnesCount64(s.last.high&^s.first.high) + bits.OnesCount64(s.last.low&^s.first.low)
	return set == s.first.differing(s.last)
}

// Builder gathers the entries of a set. The zero value has none.
type Builder struct {
	// v4 has each entry's first address above its last.
	v4 []uint64
	v6 []span
}

// Entries counts what has been added, overlaps included.
func (b *Builder) Entries() int { return len(b.v4) + len(b.v6) }

// Add takes one address, prefix or range. Its error reads "what is wrong; the fix".
func (b *Builder) Add(entry string) error {
	s, ok := parseEntry(entry)
	if !ok {
		return notAnEntry(entry)
	}
	return b.add(s)
}

func (b *Builder) add(s span) error {
	switch {
	case b.Entries() == MaxEntries:
		return fmt.Errorf("the list has over %d entries; shorten it, or join addresses into ranges", MaxEntries)
	case s.first.is4() && s.last.is4():
		b.v4 = append(b.v4, s.first.low<<32|s.last.low&math.MaxUint32)
	default:
		b.v6 = append(b.v6, s)
	}
	return nil
}

func (n number) is4() bool { return n.high == 0 && n.low>>32 == 0xffff }

// Bytes returns the compiled set. The same addresses give the same bytes, however they were listed.
func (b *Builder) Bytes() []byte {
	slices.Sort(b.v4)
	slices.SortFunc(b.v6, func(x, y span) int { return x.first.compare(y.first) })
	out := make([]byte, headerSize)
	copy(out, magic)
	out = appendTree(out, shape4, len(b.v4), func(i int) span {
		return span{number{low: b.v4[i] >> 32}, number{low: b.v4[i] & math.MaxUint32}}
	})
	return appendTree(out, shape6, len(b.v6), func(i int) span { return b.v6[i] })
}

// eachKey joins sorted spans that overlap or touch, and visits the keys of the result.
func eachKey(count int, at func(int) span, visit func(key number, reach int)) {
	for i := 0; i < count; {
		joined := at(i)
		for i++; i < count; i++ {
			next := at(i)
			if next.first.compare(joined.last) > 0 && next.first.previous() != joined.last {
				break
			}
			if next.last.compare(joined.last) > 0 {
				joined.last = next.last
			}
		}
		if joined.isPrefix() {
			visit(joined.last, joined.first.differing(joined.last)+1)
			continue
		}
		if joined.first != (number{}) {
			visit(joined.first.previous(), 0)
		}
		visit(joined.last, reachesAll)
	}
}

// appendTree also fills in the family's part of the header, with which out starts.
func appendTree(out []byte, s shape, count int, at func(int) span) []byte {
	keys := 0
	eachKey(count, at, func(number, int) { keys++ })
	binary.LittleEndian.PutUint32(out[s.header:], uint32(keys))
	sizes, _ := s.levelSizes(keys)
	start, size := len(out), 0
	for _, level := range sizes {
		size += level
	}
	out = append(out, make([]byte, size)...)
	highest := slices.Repeat([]byte{0xff}, s.fanOut*s.width)
	for node := range slices.Chunk(out[start:], s.size) {
		copy(node, highest)
	}
	var t tree
	t.open(out, out[start:], s)
	slot := func(level, i int) []byte { return t.levels[level][i/s.fanOut*s.size+i%s.fanOut*s.width:][:s.width] }
	i := 0
	eachKey(count, at, func(key number, reach int) {
		if raw := slot(0, i); s.width == width4 {
			binary.LittleEndian.PutUint32(raw, uint32(key.low))
		} else {
			binary.LittleEndian.PutUint64(raw, key.high)
			binary.LittleEndian.PutUint64(raw[8:], key.low)
		}
		t.levels[0][i/s.fanOut*s.size+s.fanOut*s.width+i%s.fanOut] = byte(reach)
		i++
	})
	for level := 1; level < t.depth; level++ {
		for node := range len(t.levels[level-1]) / s.size {
			copy(slot(level, node), slot(level-1, (node+1)*s.fanOut-1))
		}
	}
	return out
}
