package match

import (
	"net/netip"
	"slices"
)

// ranges are sorted, and none is within another.
type ranges []netip.Prefix

func parseRanges(values []string) (ranges, error) {
	all := make([]netip.Prefix, len(values))
	for i, value := range values {
		prefix, err := netip.ParsePrefix(value)
		if err != nil {
			return nil, err
		}
		all[i] = prefix.Masked()
	}
	slices.SortFunc(all, netip.Prefix.Compare)
	kept := all[:0]
	for _, prefix := range all {
		if len(kept) == 0 || !kept[len(kept)-1].Contains(prefix.Addr()) {
			kept = append(kept, prefix)
		}
	}
	return kept, nil
}

// contain tries the last range that starts at or before the address.
func (r ranges) contain(address netip.Addr) bool {
	for len(r) > 1 {
		if middle := len(r) / 2; address.Less(r[middle].Addr()) {
			r = r[:middle]
		} else {
			r = r[middle:]
		}
	}
	return len(r) == 1 && r[0].Contains(address)
}
