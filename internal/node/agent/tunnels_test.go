package agent

import (
	"net/netip"
	"strings"
	"testing"
)

func TestTunnelAddresses(t *testing.T) {
	own := func(address netip.Addr) bool { return address.Is6() || address.IsLoopback() }
	for _, c := range []struct{ listener, public, want string }{
		{"[::]:443", "", ""},
		{"10.0.0.5:8443", "", "10.0.0.5:8443"},
		{"127.0.0.1:8443", "192.0.2.1", "127.0.0.1:8443"},
		{"0.0.0.0:443", "192.0.2.1", "192.0.2.1:443"},
		{"[::]:8443", "192.0.2.1 2001:db8::1", "192.0.2.1:443 192.0.2.1:8443 [2001:db8::1]:8443"},
	} {
		var public []netip.Addr
		for text := range strings.FieldsSeq(c.public) {
			public = append(public, netip.MustParseAddr(text))
		}
		if got := strings.Join(tunnelAddresses(netip.MustParseAddrPort(c.listener), public, own), " "); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
