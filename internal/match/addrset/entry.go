package addrset

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"net/netip"
	"regexp"
	"strings"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// parseEntry reads an address, with or without a port, a prefix, with a length or a mask, or first-last.
func parseEntry(text string) (span, bool) {
	if strings.IndexByte(text, '.') < 0 && strings.IndexByte(text, ':') < 0 {
		return span{}, false
	}
	if first, last, ok := strings.Cut(text, "-"); ok {
		return parseRange(strings.TrimSpace(first), strings.TrimSpace(last))
	}
	if base, mask, ok := strings.Cut(text, "/"); ok {
		if strings.Contains(mask, ".") {
			return parseMasked(base, mask)
		}
		prefix, err := netip.ParsePrefix(text)
		return spanOf(prefix.Addr(), prefix.Addr().BitLen()-prefix.Bits()), err == nil
	}
	address, err := netip.ParseAddr(text)
	if err != nil {
		var socket netip.AddrPort
		socket, err = netip.ParseAddrPort(text)
		address = socket.Addr()
	}
	return spanOf(address, 0), err == nil && address.Zone() == ""
}

// spanOf returns the addresses that differ from this one only in their last free bits.
func spanOf(address netip.Addr, free int) span {
	n, high, low := numberOf(address), uint64(1)<<max(free-64, 0)-1, uint64(1)<<free-1
	return span{number{n.high &^ high, n.low &^ low}, number{n.high | high, n.low | low}}
}

func parseRange(first, last string) (span, bool) {
	from, err := netip.ParseAddr(first)
	if err != nil {
		return span{}, false
	}
	to, err := netip.ParseAddr(last)
	s := span{numberOf(from), numberOf(to)}
	return s, err == nil && s.first.is4() == s.last.is4() && s.first.compare(s.last) <= 0
}

// parseMasked reads an IPv4 address and a mask such as 255.255.255.0.
func parseMasked(base, mask string) (span, bool) {
	address, _ := netip.ParseAddr(base)
	ones, _ := netip.ParseAddr(mask)
	if !address.Is4() || !ones.Is4() {
		return span{}, false
	}
	free := ^binary.BigEndian.Uint32(ones.AsSlice())
	return spanOf(address, bits.Len32(free)), free&(free+1) == 0 && free>>24 == 0
}

var padded = regexp.MustCompile(`^(\d+\.){0,3}0\d+(\.|/|$)`)

func notAnEntry(text string) error {
	fix := "write one such as 192.0.2.7, 192.0.2.0/24 or 192.0.2.7-192.0.2.9"
	first, last, _ := strings.Cut(text, "-")
	base, _, _ := strings.Cut(text, "/")
	if _, reversed := parseRange(strings.TrimSpace(last), strings.TrimSpace(first)); reversed {
		fix = "put the lower address first"
	} else if address, err := netip.ParseAddr(base); err == nil && base != text {
		fix = fmt.Sprintf("put a length from 0 to %d after the slash", address.BitLen())
	} else if padded.MatchString(text) {
		fix = "remove the leading zeros, which some programs read as octal"
	}
	return fmt.Errorf("%s is not an address or a range; %s", tenant.Quote(text), fix)
}
