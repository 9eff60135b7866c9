package arm

import (
	"math/big"
	"net/netip"
)

func cidrFunctions() map[string]function {
	withNetwork := func(takes string, run func(*call, netip.Prefix) *Value) function {
		return function{takes: takes, run: func(c *call) *Value {
			network, err := netip.ParsePrefix(c.text(0))
			if err != nil {
				return c.fail("%s is no range of addresses; write it like 10.0.0.0/16", c.args[0])
			}
			return run(c, network.Masked())
		}}
	}
	return map[string]function{
		"parseCidr":  withNetwork("s", parseCIDR),
		"cidrSubnet": withNetwork("sii", cidrSubnet),
		"cidrHost":   withNetwork("si", cidrHost),
	}
}

// advance returns the address that is n blocks of a prefix length after start.
// It is invalid if there is none.
func advance(start netip.Addr, n int64, length int) netip.Addr {
	sum := new(big.Int).Lsh(big.NewInt(n), uint(start.BitLen()-length))
	if sum.Add(sum, new(big.Int).SetBytes(start.AsSlice())); n < 0 || sum.BitLen() > start.BitLen() {
		return netip.Addr{}
	}
	address, _ := netip.AddrFromSlice(sum.FillBytes(make([]byte, start.BitLen()/8)))
	return address
}

// withBits returns the address with its bits from one to before another set.
func withBits(address netip.Addr, from, to int) netip.Addr {
	octets := address.AsSlice()
	for bit := from; bit < to; bit++ {
		octets[bit/8] |= 0x80 >> (bit % 8)
	}
	address, _ = netip.AddrFromSlice(octets)
	return address
}

// usable leaves out an IPv4 network's own address and its broadcast address.
func usable(network netip.Prefix) (first, last netip.Addr) {
	first = network.Addr()
	last = withBits(first, network.Bits(), first.BitLen())
	if first.Is4() && network.Bits() < 31 {
		return first.Next(), last.Prev()
	}
	return first, last
}

func parseCIDR(c *call, network netip.Prefix) *Value {
	start := network.Addr()
	first, last := usable(network)
	address := func(key string, a netip.Addr) member { return member{key, c.str(a.String())} }
	all := []member{address("network", start), address("netmask", withBits(netip.PrefixFrom(start, 0).Masked().Addr(), 0, network.Bits()))}
	if start.Is4() {
		all = append(all, address("broadcast", withBits(start, network.Bits(), start.BitLen())))
	}
	return c.object(append(all, address("firstUsable", first), address("lastUsable", last), member{"cidr", c.number(int64(network.Bits()))})...)
}

func cidrSubnet(c *call, network netip.Prefix) *Value {
	if length := c.int(1); length >= int64(network.Bits()) && length <= int64(network.Addr().BitLen()) {
		if start := advance(network.Addr(), c.int(2), int(length)); network.Contains(start) {
			return c.str(netip.PrefixFrom(start, int(length)).String())
		}
	}
	return c.fail("%s has no subnet %s of length %s; choose one inside it", c.args[0], c.args[2], c.args[1])
}

func cidrHost(c *call, network netip.Prefix) *Value {
	first, last := usable(network)
	if first.Is6() {
		first = first.Next()
	}
	if first.IsValid() {
		if host := advance(first, c.int(1), first.BitLen()); host.IsValid() && !last.Less(host) {
			return c.str(host.String())
		}
	}
	return c.fail("%s has no host %s; choose one inside it", c.args[0], c.args[1])
}
