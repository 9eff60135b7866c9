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

// span includes both its ends.
type span struct{ first, last number }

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
	out = appendTree(out, 8, width4, len(b.v4), func(i int) span {
		return span{number{low: b.v4[i] >> 32}, number{low: b.v4[i] & math.MaxUint32}}
	})
	return appendTree(out, 16, width6, len(b.v6), func(i int) span { return b.v6[i] })
}

// eachKey joins sorted spans that overlap or touch, and visits the keys of the result.
func eachKey(count int, at func(int) span, visit func(number)) {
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
		if joined.first != (number{}) {
			visit(joined.first.previous())
		}
		visit(joined.last)
	}
}

// appendTree also fills in the family's part of the header, which is at out[header:].
func appendTree(out []byte, header, width, count int, at func(int) span) []byte {
	keys := 0
	eachKey(count, at, func(number) { keys++ })
	binary.LittleEndian.PutUint32(out[header:], uint32(keys))
	if count > 0 && at(0).first == (number{}) {
		out[header+4] = 1
	}
	sizes, _ := levelSizes(keys, width)
	start, size := len(out), 0
	for _, level := range sizes {
		size += level
	}
	out = append(out, make([]byte, size)...)
	for i := start; i < len(out); i++ {
		out[i] = 0xff
	}
	var t tree
	t.open(out[header:], out[start:], width)
	leaves := t.levels[0][:0]
	eachKey(count, at, func(key number) {
		if width == width4 {
			leaves = binary.LittleEndian.AppendUint32(leaves, uint32(key.low))
		} else {
			leaves = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(leaves, key.high), key.low)
		}
	})
	for level := 1; level < t.depth; level++ {
		above := t.levels[level][:0]
		for node := range slices.Chunk(t.levels[level-1], fanOut*width) {
			above = append(above, node[len(node)-width:]...)
		}
	}
	return out
}
