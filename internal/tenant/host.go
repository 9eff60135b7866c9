package tenant

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

const (
	maxHost  = 253
	maxLabel = 63
)

// browserNames maps names as browsers do, which allow "_" and "ab--c".
var browserNames = sync.OnceValue(func() *idna.Profile {
	return idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false))
})

// CanonicalHost returns the one spelling of host that is stored and matched:
// lower-case ASCII with no final dot, perhaps after "*.", or an IP address with
// no brackets. The result is safe as a file name on Linux.
func CanonicalHost(host string) (string, error) {
	if host == "" {
		return "", errors.New("the host is empty; write a name such as shop.example.com")
	}
	if address, ok := parseAddress(host); ok {
		return address.String(), nil
	}
	name, wildcard := strings.CutPrefix(host, "*.")
	name, fault := asciiName(name)
	if wildcard {
		name = "*." + name
	}
	if fault == "" && len(name) > maxHost {
		fault = tooLong
	}
	if fault != "" {
		return "", fmt.Errorf("the host %s %s", Quote(host), fault)
	}
	return name, nil
}

func parseAddress(host string) (netip.Addr, bool) {
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") && strings.Contains(host, ":") {
		host = host[1 : len(host)-1]
	}
	address, err := netip.ParseAddr(host)
	return address.Unmap(), err == nil && address.Zone() == ""
}

const tooLong = "is too long; DNS allows 253 characters, and 63 between dots"

// asciiName returns a DNS name in canonical form, or the end of a sentence that
// says what is wrong with it.
func asciiName(name string) (ascii, fault string) {
	switch {
	case len(name) > maxHost*utf8.UTFMax:
		return "", tooLong
	case strings.Contains(name, "/"):
		return "", "has a scheme or a path; write only the name, such as shop.example.com"
	case strings.Contains(name, ":"):
		return "", "has a port, or is no valid IPv6 address; write only the name or address"
	case strings.Contains(name, "*"):
		return "", `has a misplaced *; a wildcard is one whole first label, as in "*.example.com"`
	}
	if strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		mapped, err := browserNames().ToASCII(name)
		if err != nil || !utf8.ValidString(name) {
			return "", "is not a valid international name; check its spelling, or write its xn-- form"
		}
		name = mapped
	}
	name = strings.TrimSuffix(strings.ToLower(name), ".")
	for label := range strings.SplitSeq(name, ".") {
		if fault := labelFault(label); fault != "" {
			return "", fault
		}
	}
	if last := name[strings.LastIndexByte(name, '.')+1:]; strings.Trim(last, "0123456789") == "" {
		return "", "is neither a name nor a valid IP address; write an address as four numbers from 0 to 255"
	}
	return name, ""
}

func labelFault(label string) string {
	switch {
	case label == "":
		return `has an empty label; remove the extra dot, or write a wildcard as "*.example.com"`
	case len(label) > maxLabel:
		return tooLong
	case strings.ContainsAny(label, ", "):
		return "has a space or a comma; write several hosts as a list, such as [a.example.com, b.example.com]"
	case strings.ContainsFunc(label, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '-' && r != '_'
	}):
		return "has a character that no name can have; use letters, digits, hyphens and dots"
	case label[0] == '-' || label[len(label)-1] == '-':
		return "has a label that starts or ends with a hyphen; remove the hyphen"
	}
	return ""
}

// Canonical returns a copy with hosts in canonical form, and with private keys
// only in the fields that are meant for them. Bad hosts are left as they are,
// and every list keeps its order and length, so paths lead to the same values.
func (d *Document) Canonical() *Document {
	c := d.withPairs(separateKey)
	for i := range c.Domains {
		c.Domains[i].Host = canonicalOrSame(c.Domains[i].Host)
	}
	c.Routes = mapped(c.Routes, func(_ int, route Route) Route {
		route.Domains = mapped(route.Domains, func(_ int, host string) string { return canonicalOrSame(host) })
		return route
	})
	return c
}

func canonicalOrSame(host string) string {
	if canonical, err := CanonicalHost(host); err == nil {
		return canonical
	}
	return host
}

// mapped returns a new list of what change makes of each item. Nil stays nil.
func mapped[T any](items []T, change func(int, T) T) []T {
	if items == nil {
		return nil
	}
	changed := make([]T, len(items))
	for i, item := range items {
		changed[i] = change(i, item)
	}
	return changed
}
