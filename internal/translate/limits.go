package translate

import (
	"fmt"
	"iter"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/internal/edge/egress"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

const maxEgress = 256

func (t *translation) limits(limits *tenant.Limits) {
	if limits == nil {
		return
	}
	t.report(tenant.OutOfRange("limits", limits))
	if limits.Cache < 0 || limits.Cache > tenant.MaxSize {
		t.fail("limits.cache", "cache cannot be %s; use up to %s, or leave it out", limits.Cache, tenant.MaxSize)
	}
	if len(limits.Egress) > maxEgress {
		t.fail("limits.egress", "there are %d ranges, and a tenant may have %d; join them into wider ones", len(limits.Egress), maxEgress)
		return
	}
	for i, text := range limits.Egress {
		granted, ok := egress.ParseRange(text)
		if !ok {
			t.fail(tenant.IndexPath("limits.egress", i), "%s is neither an address range nor an address; write one such as 10.1.0.0/16 or 10.1.2.3", tenant.Quote(text))
			continue
		}
		t.out.Egress = append(t.out.Egress, granted.String())
		t.grow(0)
	}
	slices.Sort(t.out.Egress)
	t.out.Egress = slices.Compact(t.out.Egress)
}

// CheckRestricted returns the origins that a tenant, with its template applied,
// could not reach once it is restricted. It knows only addresses and the names of
// this machine: any other name is judged by what it resolves to, when it is dialled.
// It lets the addresses of examples pass, as it does their names.
func CheckRestricted(d *tenant.Document) []tenant.Problem {
	policy := egress.Policy{Restricted: true}
	if d.Limits != nil {
		for _, text := range d.Limits.Egress {
			if granted, ok := egress.ParseRange(text); ok {
				policy.Granted = append(policy.Granted, granted)
			}
		}
	}
	allowed := func(address netip.Addr) bool { return policy.Check(address) == nil || egress.Example(address) }
	var problems []tenant.Problem
	for path, origin := range addressedOrigins(d, true) {
		if addresses := knownAddresses(origin.Host); !isTunnel(origin) && addresses != nil && !slices.ContainsFunc(addresses, allowed) && len(problems) < tenant.MaxProblems {
			problems = append(problems, tenant.Problem{Path: path, Message: fmt.Sprintf(
				"%s is a private address, which a tenant that a tenant's token has written cannot reach; "+
					"use a public address, or have the operator add its range to limits.egress", origin.Host)})
		}
	}
	return problems
}

// addressedOrigins returns where each origin is, by the path of its URL. It leaves out
// those whose URL is bad, which Check reports.
func addressedOrigins(d *tenant.Document, disabledToo bool) iter.Seq2[string, *fb.OriginT] {
	return func(yield func(string, *fb.OriginT) bool) {
		more := true
		visit := func(list string, origins []tenant.Origin) {
			for i, origin := range origins {
				out := new(fb.OriginT)
				if more && (disabledToo || origin.Enabled == nil || *origin.Enabled) && setAddress(out, origin.URL) == nil {
					more = yield(tenant.IndexPath(list, i)+".url", out)
				}
			}
		}
		visit("origins", d.Origins)
		for _, name := range slices.Sorted(maps.Keys(d.OriginGroups)) {
			visit(tenant.KeyPath("origin_groups", name)+".origins", d.OriginGroups[name].Origins)
		}
	}
}

// knownAddresses returns what a canonical host stands for without DNS, or nil.
func knownAddresses(host string) []netip.Addr {
	if address, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{address}
	}
	if address, ok := parseNumericHost(host); ok {
		return []netip.Addr{address}
	}
	if strings.HasSuffix(host, ".localhost") || slices.Contains([]string{"localhost", "localhost.localdomain", "ip6-localhost", "ip6-loopback"}, host) {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	}
	return nil
}

// parseNumericHost reads the spellings of inet_aton, such as 0x7f000001 and
// 0177.0x1: up to four numbers, of which the last fills the bytes that are left.
func parseNumericHost(host string) (netip.Addr, bool) {
	var address [4]byte
	parts := strings.Split(host, ".")
	if len(parts) > len(address) {
		return netip.Addr{}, false
	}
	for i, part := range parts {
		width := 1
		if i == len(parts)-1 {
			width = len(address) - i
		}
		number, err := strconv.ParseUint(part, 0, 8*width)
		if err != nil {
			return netip.Addr{}, false
		}
		for at := i + width - 1; at >= i; at-- {
			address[at], number = byte(number), number>>8
		}
	}
	return netip.AddrFrom4(address), true
}
