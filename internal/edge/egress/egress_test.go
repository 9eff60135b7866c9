package egress

import (
	"errors"
	"net/netip"
	"strings"
	"testing"
)

// Nothing is dialled here.
func TestDecisions(t *testing.T) {
	policies := [3]Policy{{}, {Restricted: true}, {Restricted: true, Granted: ranges("10.1.0.0/16 fd12::/16 169.254.0.0/16 fe80::/10")}}
	for addresses, want := range map[string][3]error{
		"11.0.0.1 100.128.0.1 172.32.0.1 ::ffff:11.0.0.1 64:ff9b::11.0.0.1 2600::1": {},
		"10.1.2.3 ::ffff:10.1.2.3 fd12::1 fd12::1%eth0":                             {nil, ErrPrivate, nil},
		`127.0.0.1 127.9.9.9 ::1 10.2.0.1 172.31.0.1 192.168.0.1 100.64.0.1 192.0.0.1 198.19.0.1 203.0.113.1 240.0.0.1 255.255.255.255
		fc00::1 fec0::1 ::ffff:127.0.0.1 ::127.0.0.1 ::ffff:0:7f00:1 64:ff9b::10.1.2.3 64:ff9b:1::1 2002:7f00:1:: 2001::1 2001:db8::1 100::1`: {nil, ErrPrivate, ErrPrivate},
		"169.254.1.1 ::ffff:169.254.1.1 64:ff9b::169.254.1.1 2002:a9fe:101:: fe80::1 0.0.0.0 :: 224.0.0.1": {ErrLinkLocal, ErrLinkLocal, ErrLinkLocal},
	} {
		for address := range strings.FieldsSeq(addresses) {
			for i, policy := range policies {
				if got := policy.Check(netip.MustParseAddr(address)); !errors.Is(got, want[i]) {
					t.Errorf("%s under %v: got %v, want %v", address, policy, got, want[i])
				}
			}
		}
	}
}

func TestParseRange(t *testing.T) {
	for text, want := range map[string]string{
		"10.1.2.3/16": "10.1.0.0/16", "10.1.2.3": "10.1.2.3/32", "FD12::7": "fd12::7/128", "::ffff:10.0.0.0/104": "10.0.0.0/8",
		"::ffff:10.0.0.1": "10.0.0.1/32", "::ffff:0.0.0.0/95": "::fffe:0:0/95", "0.0.0.0/0": "0.0.0.0/0",
		"": "", "10.0.0.0/33": "", "fe80::1%lo": "", "a.test": "", "10.0.0.1:80": "",
	} {
		if got, ok := ParseRange(text); ok != (want != "") || ok && got.String() != want {
			t.Errorf("%q: got %v, %t", text, got, ok)
		}
	}
}
