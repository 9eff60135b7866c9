package origin

import (
	"errors"
	"net/netip"
	"testing"

	"github.com/bulkhead/bulkhead/internal/edge/egress"
)

// Nothing is dialled here.
func TestEgressDecisions(t *testing.T) {
	node := Egress{Own: []netip.AddrPort{
		netip.MustParseAddrPort("127.0.0.1:8070"), netip.MustParseAddrPort("[::]:8080"), {},
	}}
	for want, targets := range map[error][]string{
		nil:    {"127.0.0.1:9000", "127.0.0.2:8070", "10.0.0.7:80", "[::1]:80", "[2001:db8::1]:8080", "[64:ff9b::203.0.113.1]:80"},
		errOwn: {"127.0.0.1:8070", "[::ffff:127.0.0.1]:8070", "127.9.9.9:8080", "[::1]:8080", "[::1%lo]:8080"},
		egress.ErrLinkLocal: {
			"169.254.1.1:80", "[::ffff:169.254.1.1]:80", "[64:ff9b::169.254.1.1]:80", "[fe80::1%eth0]:80", "[fd00:ec2::1]:80",
			"0.0.0.0:80", "0.1.2.3:80", "[::]:80", "224.0.0.1:80", "[ff02::1]:80",
		},
	} {
		for _, target := range targets {
			if got := node.Check(netip.MustParseAddrPort(target), egress.Policy{}); !errors.Is(got, want) {
				t.Errorf("%s: got %v, want %v", target, got, want)
			}
		}
	}
}
