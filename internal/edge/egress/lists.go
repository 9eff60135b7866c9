package egress

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// ErrListed is wrapped by the refusals of Lists.
var ErrListed = errors.New("refused")

const tunnelPrefix = "tunnel://"

// Entry is one item of an allow or deny list.
type Entry struct {
	// Name is a canonical host, a wildcard for all the names under one, or "*" for
	// anything. Where it is empty, the entry is Range.
	Name  string
	Range netip.Prefix
	// Port is zero for any.
	Port uint16
	// Tunnel is a tunnel's name, or "*" for any. An entry that has it has nothing else.
	Tunnel string
}

// ParseEntry reads a name, a wildcard, an address or a range, with or without a port; or a tunnel's URL.
func ParseEntry(text string) (e Entry, err error) {
	if name, ok := strings.CutPrefix(strings.ToLower(text), tunnelPrefix); ok {
		if name != "*" && (name == "" || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789._-") != "") {
			return e, fmt.Errorf("%s is no tunnel; write one such as tunnel://office, or tunnel://* for all", tenant.Quote(text))
		}
		return Entry{Tunnel: name}, nil
	}
	where := text
	if colon := strings.LastIndexByte(text, ':'); strings.Contains(text, "://") {
		return e, errors.New("the entry is a URL; write only its host, and its port if that matters")
	} else if colon > 0 && (text[colon-1] == ']' || strings.Count(text, ":") == 1) {
		port, err := strconv.ParseUint(text[colon+1:], 10, 16)
		if err != nil || port == 0 {
			return e, fmt.Errorf("%s is not a port; use one number from 1 to 65535", tenant.Quote(text[colon+1:]))
		}
		where, e.Port = text[:colon], uint16(port)
	}
	if strings.HasPrefix(where, "[") && strings.HasSuffix(where, "]") {
		where = where[1 : len(where)-1]
	}
	switch prefix, isRange := ParseRange(where); {
	case isRange:
		e.Range = prefix
	case where == "*":
		e.Name = where
	case strings.ContainsAny(where, "/:"):
		err = fmt.Errorf("%s is no name, address or range; write one such as api.example.com, 10.1.0.0/16 or [2001:db8::/32]:443, with no path or zone", tenant.Quote(text))
	default:
		e.Name, err = tenant.CanonicalHost(where)
	}
	return e, err
}

// String returns the entry's one spelling, which ParseEntry reads back.
func (e Entry) String() string {
	if e.Tunnel != "" {
		return tunnelPrefix + e.Tunnel
	}
	where := e.Name
	if e.Range.IsSingleIP() {
		where = e.Range.Addr().String()
	} else if where == "" {
		where = e.Range.String()
	}
	switch {
	case e.Port == 0:
		return where
	case e.Range.Addr().Is6():
		where = "[" + where + "]"
	}
	return fmt.Sprint(where, ":", e.Port)
}

func (e Entry) covers(host string, port uint16, addresses ...netip.Addr) bool {
	switch suffix, wildcard := strings.CutPrefix(e.Name, "*"); {
	case e.Port != 0 && e.Port != port:
		return false
	case wildcard:
		return strings.HasSuffix(host, suffix)
	case e.Name != "":
		return host == e.Name
	}
	return slices.ContainsFunc(addresses, e.Range.Contains)
}

// List is the entries of one field of a tenant.
type List struct {
	Field   string
	Denies  bool
	Entries []Entry
}

// Lists narrow what a tenant may reach: an origin must pass them all. Nil refuses nothing.
type Lists struct {
	all []List
	key [sha256.Size]byte
}

// NewLists leaves out those that are empty, and returns nil if all are.
func NewLists(all ...List) *Lists {
	if all = slices.DeleteFunc(all, func(list List) bool { return len(list.Entries) == 0 }); len(all) == 0 {
		return nil
	}
	return &Lists{all: all, key: sha256.Sum256(fmt.Append(nil, all))}
}

// Check returns why an origin with a canonical host may not be dialled at an address, or
// nil. With the zero address, it refuses only what no address could get through.
func (l *Lists) Check(host string, address netip.Addr, port uint16) error {
	if l == nil {
		return nil
	}
	address = address.Unmap().WithZone("")
	// A 6to4 address is denied with the one that it carries, but is another machine's.
	carried, same := Carried(address), address
	if nat64.Contains(address) {
		same = carried
	}
	return l.judge(func(e Entry) bool { return e.covers(host, port, address, carried) }, func(e Entry) bool {
		return e.covers(host, port, address, same) || !address.IsValid() && e.covers(host, port, e.Range.Addr())
	})
}

// CheckTunnel returns why a tunnel may not be an origin, or nil. It has no host, address or port.
func (l *Lists) CheckTunnel(name string) error {
	if l == nil {
		return nil
	}
	covers := func(e Entry) bool { return e.Tunnel == name || e.Tunnel == "*" || e == Entry{Name: "*"} }
	return l.judge(covers, covers)
}

func (l *Lists) judge(denies, allows func(Entry) bool) error {
	for _, list := range l.all {
		if list.Denies {
			if i := slices.IndexFunc(list.Entries, denies); i >= 0 {
				return fmt.Errorf("%w by %s in %s", ErrListed, list.Entries[i], list.Field)
			}
		} else if !slices.ContainsFunc(list.Entries, allows) {
			return fmt.Errorf("%w because nothing in %s covers it", ErrListed, list.Field)
		}
	}
	return nil
}
