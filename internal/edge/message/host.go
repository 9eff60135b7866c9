package message

import (
	"bytes"
	"net/netip"
)

// maxHost is the length of the longest DNS name.
const maxHost = 253

// AppendHost appends the host of an authority in the form that tenants' domains
// have: lower case, with no port, final dot or brackets. It reports false for
// text that is no authority. What it accepts is safe as a file name.
func AppendHost(dst, authority []byte) ([]byte, bool) {
	host := authority
	if colon := bytes.LastIndexByte(host, ':'); colon > bytes.LastIndexByte(host, ']') {
		for _, c := range host[colon+1:] {
			if c < '0' || c > '9' {
				return dst, false
			}
		}
		host = host[:colon]
	}
	if len(host) > 2 && host[0] == '[' && host[len(host)-1] == ']' {
		address, err := netip.ParseAddr(string(host[1 : len(host)-1]))
		if err != nil || !address.Is6() || address.Zone() != "" {
			return dst, false
		}
		return address.Unmap().AppendTo(dst), true
	}
	host = bytes.TrimSuffix(host, []byte("."))
	if len(host) == 0 || len(host) > maxHost || host[0] == '.' {
		return dst, false
	}
	for _, c := range host {
		switch {
		case 'A' <= c && c <= 'Z':
			c += 'a' - 'A'
		case 'a' <= c && c <= 'z', '0' <= c && c <= '9', c == '-', c == '.', c == '_':
		default:
			return dst, false
		}
		dst = append(dst, c)
	}
	return dst, true
}
