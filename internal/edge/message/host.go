package message

import (
	"bytes"
	"net/netip"
)

// maxHost is the length of the longest DNS name.
const maxHost = 253

// ErrUnknownHost is the failure of a request for a host that no tenant has.
var ErrUnknownHost = Refusal(UnknownHost, "no tenant has this host")

// CutPort splits an authority, leaving any brackets on the host.
func CutPort(authority []byte) (host, port []byte) {
	if colon := bytes.LastIndexByte(authority, ':'); colon > bytes.LastIndexByte(authority, ']') {
		return authority[:colon], authority[colon+1:]
	}
	return authority, nil
}

// HostFailure explains an authority that AppendHost refused.
func HostFailure(authority []byte) *Failure {
	if len(authority) == 0 {
		return ErrUnknownHost
	}
	return Refusal(BadRequest, "the Host is malformed")
}

// AppendHost appends the host of an authority in the form that tenants' domains
// have: lower case, with no port, final dot or brackets. It reports false for
// text that is no authority. What it accepts is safe as a file name.
func AppendHost(dst, authority []byte) ([]byte, bool) {
	host, port := CutPort(authority)
	for _, c := range port {
		if c < '0' || c > '9' {
			return dst, false
		}
	}
	if len(host) > 2 && host[0] == '[' && host[len(host)-1] == ']' {
		address, err := netip.ParseAddr(string(host[1 : len(host)-1]))
		if err != nil || !address.Is6() || address.Zone() != "" {
			return dst, false
		}
		return address.Unmap().AppendTo(dst), true
	}
	host = bytes.TrimSuffix(host, []byte("."))
	if len(host) == 0 || len(host) > maxHost || host[len(host)-1] == '.' {
		return dst, false
	}
	for i, c := range host {
		switch {
		case c == '.' && (i == 0 || host[i-1] == '.'): // an empty label
			return dst, false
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
