package weburl

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

const (
	// maxInternational is for the bytes of a name that needs Punycode, whose cost is quadratic.
	maxInternational = 1 << 10
	forbidden        = "\x00\t\n\r #/:<>?@[\\]^|"
)

var international = sync.OnceValue(func() *idna.Profile {
	return idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false))
})

// setHostname changes nothing unless text is a valid host for the scheme.
func (u *URL) setHostname(text string) (ok bool) {
	switch {
	case text == "":
		ok = !u.special() || u.Scheme == "file"
	case text[0] == '[':
		text, ok = parseIPv6(text)
	case u.special():
		text, ok = parseDomain(unescape(text))
	default:
		text, ok = escape(text, ""), !strings.ContainsAny(text, forbidden)
	}
	if u.Scheme == "file" && text == "localhost" {
		text = ""
	}
	if ok {
		u.Hostname, u.hasHost = text, true
	}
	return ok
}

func parseDomain(text string) (string, bool) {
	name := strings.ToLower(text)
	if strings.Contains(name, "xn--") || strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		if len(text) > maxInternational || !utf8.ValidString(text) {
			return "", false
		}
		var err error
		if name, err = international().ToASCII(text); err != nil || len(name) > maxInternational {
			return "", false
		}
	}
	if name == "" || strings.ContainsAny(name, forbidden+"%") || escape(name, "") != name {
		return "", false
	}
	bare := strings.TrimSuffix(name, ".")
	last := bare[strings.LastIndexByte(bare, '.')+1:]
	if last != "" && only(last, digits) || strings.HasPrefix(last, "0x") && only(last[2:], digits+"abcdef") {
		return parseIPv4(bare)
	}
	return name, true
}

// parseIPv4 takes one to four numbers in any of C's bases. The last fills the bytes that are left.
func parseIPv4(text string) (string, bool) {
	parts := strings.SplitN(text, ".", 4)
	var address uint64
	for i, part := range parts {
		base, bits := 10, 8
		if i == len(parts)-1 {
			bits = 32 - 8*i
		}
		if rest, ok := strings.CutPrefix(part, "0x"); ok {
			part, base = "0"+rest, 16
		} else if strings.HasPrefix(part, "0") {
			base = 8
		}
		number, err := strconv.ParseUint(part, base, bits)
		if err != nil {
			return "", false
		}
		address = address<<bits | number
	}
	return netip.AddrFrom4([4]byte{byte(address >> 24), byte(address >> 16), byte(address >> 8), byte(address)}).String(), true
}

func parseIPv6(text string) (string, bool) {
	inner, closed := strings.CutSuffix(text[1:], "]")
	address, err := netip.ParseAddr(inner)
	if !closed || err != nil || !address.Is6() || address.Zone() != "" {
		return "", false
	}
	if address.Is4In6() {
		b := address.As4()
		return fmt.Sprintf("[::ffff:%x:%x]", int(b[0])<<8|int(b[1]), int(b[2])<<8|int(b[3])), true
	}
	return "[" + address.String() + "]", true
}
