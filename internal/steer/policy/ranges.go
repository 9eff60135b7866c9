package policy

import (
	"cmp"
	"encoding/binary"
	"maps"
	"math/bits"
	"net/netip"
	"slices"
)

// addressBits has an address's first bit first, in either family.
type addressBits struct{ high, low uint64 }

func bitsOf(address netip.Addr) addressBits {
	b := address.As16()
	if address.Is4() {
		return addressBits{high: binary.BigEndian.Uint64(b[8:]) << 32}
	}
	return addressBits{binary.BigEndian.Uint64(b[:8]), binary.BigEndian.Uint64(b[8:])}
}

func (a addressBits) less(b addressBits) bool {
	return a.high < b.high || a.high == b.high && a.low < b.low
}

// apart is the length of the shortest prefix that holds a and not b.
func (a addressBits) apart(b addressBits) int {
	if a.high != b.high {
		return bits.LeadingZeros64(a.high^b.high) + 1
	}
	return bits.LeadingZeros64(a.low^b.low) + 65
}

func (a addressBits) previous() addressBits {
	low, borrow := bits.Sub64(a.low, 1, 0)
	return addressBits{a.high - borrow, low}
}

// past returns what follows the prefix of that length that starts at a, if anything does.
func (a addressBits) past(length int) (addressBits, bool) {
	low, carry := bits.Add64(a.low, 1<<uint(128-length), 0)
	high, carry := bits.Add64(a.high, 1<<uint(64-length), carry)
	return addressBits{high, low}, carry == 0 && length > 0
}

// A claim is an address range, and the sites that serve it.
type claim struct {
	prefix netip.Prefix
	sites  []int
	// wider is the longest claim that holds this one.
	wider *claim
}

// ranges cuts one family's addresses into stretches, each with its longest claim or nil.
type ranges struct {
	starts []addressBits
	claims []*claim
}

func newRanges(served map[netip.Prefix][]int) (r ranges) {
	r.cut(addressBits{}, nil)
	var open *claim
	leave := func() {
		if end, ok := bitsOf(open.prefix.Addr()).past(open.prefix.Bits()); ok {
			r.cut(end, open.wider)
		}
		open = open.wider
	}
	for _, prefix := range slices.SortedFunc(maps.Keys(served), func(a, b netip.Prefix) int {
		return cmp.Or(a.Addr().Compare(b.Addr()), a.Bits()-b.Bits())
	}) {
		for open != nil && !open.prefix.Contains(prefix.Addr()) {
			leave()
		}
		open = &claim{prefix, served[prefix], open}
		r.cut(bitsOf(prefix.Addr()), open)
	}
	for open != nil {
		leave()
	}
	return r
}

func (r *ranges) cut(start addressBits, c *claim) {
	if last := len(r.starts) - 1; last >= 0 && r.starts[last] == start {
		r.claims[last] = c
		return
	}
	r.starts, r.claims = append(r.starts, start), append(r.claims, c)
}

// find returns an address's longest claim, and the length of the widest prefix around it that has no other.
func (r *ranges) find(address addressBits) (_ *claim, scope int) {
	low, high := 0, len(r.starts)
	for high-low > 1 {
		if middle := (low + high) / 2; address.less(r.starts[middle]) {
			high = middle
		} else {
			low = middle
		}
	}
	if low > 0 {
		scope = address.apart(r.starts[low].previous())
	}
	if high < len(r.starts) {
		scope = max(scope, address.apart(r.starts[high]))
	}
	return r.claims[low], scope
}
