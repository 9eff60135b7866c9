// Package egress decides which names and addresses a tenant's origins may have. Lists
// only narrow what the rest of a policy allows. It is pure, so
// `check`, control and the workers all reach the same decision.
package egress

import (
	"errors"
	"net/netip"
	"slices"
	"strings"
)

// Policy is what one tenant may reach. The zero value is the operator's own tenant.
type Policy struct {
	// Restricted holds the tenant to public addresses and to Granted.
	Restricted bool
	Granted    []netip.Prefix
	// Lists are apart from Check, as they judge names and ports too.
	Lists *Lists
	// EdgeID goes with each request. OwnProbes keeps probes that carry another from counting.
	EdgeID    string
	OwnProbes bool
	// Lineage tells the tenant's tunnels from those of another that has had its name.
	Lineage uint64
}

// The reasons for which an address is refused.
var (
	ErrLinkLocal = errors.New("link-local, multicast and unspecified addresses cannot be origins")
	ErrPrivate   = errors.New("the address is not public, and limits.egress does not grant it")
)

// Check returns why address may not be an origin's, or nil.
func (p Policy) Check(address netip.Addr) error {
	address = address.Unmap().WithZone("")
	switch inner := Carried(address); {
	case inner.IsLinkLocalUnicast() || inner.IsMulticast() || inner.IsUnspecified() || within(neverOrigins, inner):
		return ErrLinkLocal
	case p.Restricted && !public(address) && !within(p.Granted, address):
		return ErrPrivate
	}
	return nil
}

// AppendKey appends text that is equal only for policies that allow the same. It
// appends nothing for a tenant that is not restricted and has no lists.
func (p Policy) AppendKey(dst []byte) []byte {
	if p.Lists != nil {
		dst = append(append(dst, " lists "...), p.Lists.key[:]...)
	}
	if !p.Restricted {
		return dst
	}
	dst = append(dst, " restricted"...)
	for _, granted := range p.Granted {
		dst = granted.AppendTo(append(dst, ' '))
	}
	return dst
}

// ParseRange reads a CIDR range, or one address, and returns its canonical form.
func ParseRange(text string) (netip.Prefix, bool) {
	prefix, err := netip.ParsePrefix(text)
	if address, addressErr := netip.ParseAddr(text); addressErr == nil && address.Zone() == "" {
		prefix, err = address.Prefix(address.BitLen())
	}
	if prefix = prefix.Masked(); prefix.Addr().Is4In6() {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
	}
	return prefix, err == nil
}

var (
	// The second is where EC2 puts its metadata service on IPv6.
	neverOrigins = ranges("0.0.0.0/8 fd00:ec2::/32")
	examples     = ranges("192.0.2.0/24 198.51.100.0/24 203.0.113.0/24 2001:db8::/32 3fff::/20")
	// special holds what IANA sets aside in IPv4 and in globalIPv6, and the address
	// at which Azure's hosts answer their guests.
	special = append(ranges(`0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24
		192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 224.0.0.0/3 2001::/23 2002::/16 168.63.129.16/32`), examples...)

	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour  = netip.MustParsePrefix("2002::/16")
)

func ranges(list string) (all []netip.Prefix) {
	for text := range strings.FieldsSeq(list) {
		all = append(all, netip.MustParsePrefix(text))
	}
	return all
}

func within(ranges []netip.Prefix, address netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Contains(address) })
}

// public takes a NAT64 address for the one that it carries: on a network with only
// IPv6, that is how every public IPv4 server is reached.
func public(address netip.Addr) bool {
	if nat64.Contains(address) {
		address = Carried(address)
	}
	return (address.Is4() || globalIPv6.Contains(address)) && !within(special, address)
}

// Example reports whether address is reserved for documentation. Those are not public.
func Example(address netip.Addr) bool { return within(examples, address) }

// Carried returns the IPv4 address that a mapped, NAT64 or 6to4 address leads to,
// and any other address as it is.
func Carried(address netip.Addr) netip.Addr {
	address = address.Unmap().WithZone("")
	switch bytes := address.As16(); {
	case nat64.Contains(address):
		return netip.AddrFrom4([4]byte(bytes[12:]))
	case sixToFour.Contains(address):
		return netip.AddrFrom4([4]byte(bytes[2:]))
	}
	return address
}
