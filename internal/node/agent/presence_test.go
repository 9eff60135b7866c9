package agent

import (
	"net/netip"
	"strings"
	"testing"
)

func TestWhereANodeIsProbed(t *testing.T) {
	public, private := netip.MustParseAddr("192.0.2.7"), netip.MustParseAddr("10.0.0.5")
	for _, c := range []struct {
		listener string
		own      bool
		want     string
	}{
		{"[::]:80", true, "192.0.2.7:80"},
		{"192.0.2.7:8080", true, "192.0.2.7:8080"},
		{"[::]:80", false, "10.0.0.5:80 192.0.2.7:80"},
		{"10.0.0.9:80", false, "10.0.0.9:80 192.0.2.7:80"},
		{"127.0.0.1:8080", false, "127.0.0.1:8080"},
	} {
		if got := strings.Join(probeAddresses(public, netip.MustParseAddrPort(c.listener), private, c.own), " "); got != c.want {
			t.Errorf("listening at %s, own %v: %s, want %s", c.listener, c.own, got, c.want)
		}
	}
}
