package match

import (
	"encoding/binary"
	"net/netip"
	"slices"
)

// ranges are those of IPv4 and of IPv6. Each list is sorted, and has none within another.
type ranges struct{ v4, v6 []addressRange }

type addressRange struct{ first, last number }

// number is an address as 128 bits.
type number struct{ high, low uint64 }

func numberOf(address netip.Addr) number {
	raw := address.As16()
	return number{binary.BigEndian.Uint64(raw[:]), binary.BigEndian.Uint64(raw[8:])}
}

func (n number) less(other number) bool {
	return n.high < other.high || n.high == other.high && n.low < other.low
}

func parseRanges(values []literal) (r ranges, err error) {
	all := make([]netip.Prefix, len(values))
	for i, value := range values {
		if all[i], err = netip.ParsePrefix(value.text); err != nil {
			return r, err
		}
		all[i] = all[i].Masked()
	}
	slices.SortFunc(all, netip.Prefix.Compare)
	var latest netip.Prefix
	for _, prefix := range all {
		if latest.Contains(prefix.Addr()) {
			continue
		}
		latest = prefix
		first, free := numberOf(prefix.Addr()), prefix.Addr().BitLen()-prefix.Bits()
		next := addressRange{first, number{first.high | (1<<max(free-64, 0) - 1), first.low | (1<<free - 1)}}
		if prefix.Addr().Is4() {
			r.v4 = append(r.v4, next)
		} else {
			r.v6 = append(r.v6, next)
		}
	}
	return r, nil
}

// contain tries the last range that starts at or before the address.
func (r *ranges) contain(address netip.Addr) bool {
	list, n := r.v6, numberOf(address)
	if address.Is4() {
		list = r.v4
	}
	for len(list) > 1 {
		if middle := len(list) / 2; n.less(list[middle].first) {
			list = list[:middle]
		} else {
			list = list[middle:]
		}
	}
	return len(list) == 1 && !n.less(list[0].first) && !list[0].last.less(n) && address.IsValid()
}
