package addrset

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// feeds has lists as they are published, and their entries.
var feeds = map[string]string{
	"; DROP\n192.0.2.0/24 ; SBL1\n198.51.100.0/24;SBL2":                                            "192.0.2.0/24 198.51.100.0/24",
	`{"cidr":"192.0.2.0/24","sblid":"SBL1"}` + "\n" + `{"type":"metadata","records":1}`:            "192.0.2.0/24",
	"#\n# netset\n192.0.2.9/24 # was 198.51.100.1\n\n  2001:DB8::1/32\n::ffff:203.0.113.0/120":     "192.0.2.0/24 2001:db8::/32 203.0.113.0/24",
	"192.0.2.1\t9\n192.0.2.3:8080\n[2001:db8::1]:80\n192.0.2.5 - scanner":                          "192.0.2.1 192.0.2.3 2001:db8::1 192.0.2.5",
	"192.0.2.0-192.0.2.3\n192.0.2.8 - 192.0.2.15 ; x\n198.51.100.0 255.255.255.0":                  "192.0.2.0/30 192.0.2.8/29 198.51.100.0/24",
	"ExitNode AB\nPublished 2024-01-01 01:02:03\nLastStatus x\nExitAddress 192.0.2.1 2024-01-01":   "192.0.2.1",
	"Start\tEnd\tNetmask\tAttacks\n192.0.2.0\t192.0.2.255\t24\t9":                                  "192.0.2.0/24",
	"192.0.2.0\t192.0.2.255\t24\t9\tA net,\tZZ":                                                    "192.0.2.0/24",
	"\"first_seen_utc\",\"dst_ip\",\"dst_port\"\n\"Jan 1, 2024\",\"192.0.2.1\",\"443\"":            "192.0.2.1",
	"ip_start,ip_end\n192.0.2.0,192.0.2.1":                                                         "192.0.2.0/31",
	"{\"prefixes\": [\n{\"ipv6Prefix\": \"2001:db8::/64\"},\n{\"ipv4Prefix\": \"192.0.2.0/27\"}]}": "2001:db8::/64 192.0.2.0/27",
	`["192.0.2.1"]{"prefixes":[]}`:                                                                 "192.0.2.1",
	"":                                                                                             "",
}

func TestFeedsAreReadHoweverTheyAreSaved(t *testing.T) {
	for feed, entries := range feeds {
		var want Builder
		for entry := range strings.FieldsSeq(entries) {
			if err := want.Add(entry); err != nil {
				t.Fatal(err)
			}
		}
		wide := "\xff\xfe" + strings.Join(strings.Split(feed+"\n", ""), "\x00") + "\x00"
		for _, file := range []string{feed, "\ufeff" + strings.ReplaceAll(feed+"\n", "\n", "\r\n"), strings.ReplaceAll(feed, "\n", "\r"), wide} {
			if got, count, err := Compile([]byte(file)); err != nil || count != want.Entries() || !slices.Equal(got, want.Bytes()) {
				t.Errorf("%q gave %d entries and %v, want %s", file, count, err, entries)
			}
		}
	}
}

func TestBadLinesAreNamed(t *testing.T) {
	for _, c := range []struct {
		file  string
		line  int
		words string
	}{
		{"192.0.2.1\r\n\r\n192.0.2.256", 3, "not an address"}, {"192.0.2.0/33", 1, "0 to 32"}, {"192.000.002.001", 1, "leading zeros"},
		{"192.0.2.9-192.0.2.1", 1, "lower address first"}, {"192.0.2.1-::1", 1, "not an address"}, {"192.0.2.1,192.0.2.9", 1, "several addresses"},
		{"192.0.2.1 - 192.0.2.", 1, "not an address"}, {"\n<!DOCTYPE html>", 1, "HTML"}, {"\x1f\x8b\x08\x00", 1, "gzip"},
		{"{\"prefixes\": [\n{\"ipv4Prefix\": \"x\"}]}", 2, "not an address"}, {"{\"prefixes\": [", 1, "JSON"}, {`{"error":"slow down"}`, 1, "no addresses"},
		{strings.Repeat("[ ", 99), 1, "nested"}, {"Your IP is blocked", 1, "not an address"}, {"name,ip\na,b", 2, `"b" is not`},
	} {
		_, _, err := Compile([]byte(c.file))
		if bad, ok := errors.AsType[*wire.LineError](err); !ok || bad.Line != c.line || !strings.Contains(bad.Message, c.words) {
			t.Errorf("%q gave %v, want line %d and %q", c.file, err, c.line, c.words)
		}
	}
}

func TestASetAgreesWithItsPrefixes(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		var list []byte
		var prefixes []netip.Prefix
		var probes []netip.Addr
		for range seed * seed / 5 {
			raw := make([]byte, []int{4, 16}[random.IntN(2)])
			for i := range raw {
				raw[i] = []byte{0, 0, 255, 255, byte(random.Uint32())}[random.IntN(5)]
			}
			address, _ := netip.AddrFromSlice(raw)
			prefix := netip.PrefixFrom(address, address.BitLen()-random.IntN(1+random.IntN(int(1+seed%4*10)))*len(raw)/4).Masked()
			if address.Is4In6() || prefix.Contains(netip.MustParseAddr("::ffff:0.0.0.0")) {
				continue
			}
			list, prefixes = fmt.Appendln(list, prefix), append(prefixes, prefix)
			probes = append(probes, address, address.Next(), prefix.Addr(), prefix.Addr().Prev())
		}
		compiled, _, err := Compile(list)
		set, damaged := Open(append([]byte{0}, compiled...)[1:])
		if err != nil || damaged != nil {
			t.Fatal(seed, err, damaged)
		}
		for _, probe := range probes {
			if want := slices.ContainsFunc(prefixes, func(p netip.Prefix) bool { return p.Contains(probe.Unmap()) }); set.Contains(probe) != want {
				t.Fatalf("seed %d: %s should be in the set: %t", seed, probe, want)
			}
		}
		if _, err := Open(compiled[:len(compiled)-1]); err == nil {
			t.Errorf("seed %d: a set that is cut short opens", seed)
		}
		clear(set.v4.levels[max(set.v4.depth-1, 0)])
		clear(set.v6.levels[max(set.v6.depth-1, 0)])
		for _, probe := range probes {
			set.Contains(probe) // damage must not make it panic
		}
	}
}

func TestEveryShortRangeHasItsEnds(t *testing.T) {
	for _, start := range []string{"0.0.0.0", "255.255.255.240", "::", "2001:db8::ffff:ffff:ffff:fff8", "ffff:ffff:ffff:ffff:ffff:ffff:ffff:fff0"} {
		row := []netip.Addr{netip.MustParseAddr(start)}
		for len(row) < 16 {
			row = append(row, row[len(row)-1].Next())
		}
		for first := range row {
			for last := first; last < len(row); last++ {
				compiled, _, err := Compile(fmt.Appendf(nil, "%s-%s", row[first], row[last]))
				set, damaged := Open(compiled)
				if err != nil || damaged != nil {
					t.Fatal(err, damaged)
				}
				for i, probe := range row {
					if got := set.Contains(probe); got != (first <= i && i <= last) {
						t.Fatalf("%s-%s has %s: %t", row[first], row[last], probe, got)
					}
				}
			}
		}
	}
}

func FuzzSet(f *testing.F) {
	for feed := range feeds {
		compiled, _, _ := Compile([]byte(feed))
		f.Add([]byte(feed))
		f.Add(compiled)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		compiled, _, err := Compile(data)
		if err != nil {
			compiled = data
		}
		if set, damaged := Open(compiled); damaged == nil {
			set.Contains(netip.MustParseAddr("192.0.2.1"))
			set.Contains(netip.MustParseAddr("2001:db8::1"))
		} else if err == nil {
			t.Fatal(damaged)
		}
	})
}
