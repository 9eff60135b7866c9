package ingress

import (
	"strings"
	"testing"
)

const (
	ends4 = "\xc0\x00\x02\x01\xc0\x00\x02\x02\x01\x02\x00\x50"
	// noClient is how the zero address prints.
	noClient = "invalid AddrPort"
)

// proxyHeaders gives each header's client, or "" for one that is malformed.
var proxyHeaders = map[string]string{
	"PROXY TCP4 192.0.2.1 192.0.2.2 258 80\r\n":           "192.0.2.1:258",
	"PROXY TCP6 2001:db8::1 ::1 65535 80\r\n":             "[2001:db8::1]:65535",
	"PROXY TCP6 ::ffff:192.0.2.1 ::1 1 80\r\n":            "192.0.2.1:1",
	"PROXY UNKNOWN whatever follows\r\n":                  noClient,
	proxyV2 + "\x21\x11\x00\x0c" + ends4:                  "192.0.2.1:258",
	proxyV2 + "\x21\x11\x00\x0f" + ends4 + "\x04\x00\x00": "192.0.2.1:258",
	proxyV2 + "\x20\x11\x00\x0c" + ends4:                  noClient,
	proxyV2 + "\x21\x00\x00\x00":                          noClient,

	"PROXY \r\n":                           "",
	"PROXY \n":                             "",
	"PROXY TCP4 192.0.2.1 192.0.2.2 1 2\n": "",
	"PROXY TCP4 192.0.2.1 192.0.2.2 65536 2\r\n": "",
	"PROXY TCP4 ::1 ::1 1 2\r\n":                 "",
	"PROXY TCP6 fe80::1%eth0 ::1 1 2\r\n":        "",
	"PROXY UNKNOWN " + strings.Repeat("x", 100):  "",
	proxyV2 + "\x22\x11\x00\x0c" + ends4:         "",
	proxyV2 + "\x21\x41\x00\x0c" + ends4:         "",
	proxyV2 + "\x21\x21\x00\x0c" + ends4:         "",
	proxyV2 + "\x21\x11\xff\xff":                 "",
	"G":                                          "",
}

func TestParseProxy(t *testing.T) {
	for header, want := range proxyHeaders {
		size, client, err := parseProxy([]byte(header + "GET / HTTP/1.1\r\n"))
		if (err != nil) != (want == "") || err == nil && (size != len(header) || client.String() != want) {
			t.Errorf("%q: size %d, client %v, %v", header, size, client, err)
		}
	}
}

// However a header arrives in pieces, the verdict is the same, and it comes within the limit.
func FuzzParseProxy(f *testing.F) {
	for header := range proxyHeaders {
		f.Add([]byte(header+"GET"), uint(len(header)-1))
		f.Add([]byte(header+"GET"), uint(len(header)))
	}
	f.Fuzz(func(t *testing.T, data []byte, cut uint) {
		size, client, err := parseProxy(data)
		if size > len(data) || size == 0 && err == nil && len(data) >= maxProxyV2 {
			t.Fatalf("size %d of %d bytes", size, len(data))
		}
		start := data[:cut%uint(len(data)+1)]
		earlySize, earlyClient, earlyErr := parseProxy(start)
		decided := earlySize > 0 || earlyErr != nil || size > 0 && len(start) >= size
		if decided && (earlySize != size || earlyClient != client || (earlyErr == nil) != (err == nil)) {
			t.Errorf("the start gives %d, %v, %v, and the whole %d, %v, %v", earlySize, earlyClient, earlyErr, size, client, err)
		}
	})
}
