package nameserver

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/bulkhead/bulkhead/internal/steer/policy"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

var (
	resolver = netip.MustParseAddr("198.51.100.7")
	longName = strings.Repeat(strings.Repeat("x", 60)+".", 3) + strings.Repeat("x", 60) + ".edge.test."
)

// mirror answers with the client's own address, if it is of the family, so that a reply shows what the plan was told.
type mirror struct{}

func (mirror) Answer(list []netip.Addr, q policy.Question, _ *policy.Dice) ([]netip.Addr, int) {
	if len(q.Name) > 200 {
		for len(list) < policy.MaxAddresses {
			list = append(list, map[bool]netip.Addr{false: resolver, true: netip.IPv6Loopback()}[q.IPv6])
		}
	} else if q.Client.Is6() == q.IPv6 && !bytes.ContainsAny(q.Name, "SH") {
		list = append(list, q.Client)
	}
	return list, 20
}

func newServer(limit Limit) *Server {
	s := New(Zone{Domain: "edge.test", TTL: 30 * time.Second, Hostmaster: "dns.team@example.com", Servers: []Host{
		{"ns1.edge.test", []netip.Addr{netip.MustParseAddr("192.0.2.53"), netip.MustParseAddr("2001:db8::53")}},
		{"ns.example.net", []netip.Addr{netip.MustParseAddr("192.0.2.54")}},
	}}, limit)
	s.Publish(&Contents{Plan: mirror{}, Texts: map[string][]string{"_a.edge.test": {"one", "two"}, "big.edge.test": {strings.Repeat("x", 600)}}})
	return s
}

func newResponder(limit Limit) *responder {
	return &responder{Server: newServer(limit), dice: new(policy.Dice)}
}

type edit = func(*dns.Msg)

func question(name string, kind uint16, edits ...edit) []byte {
	message := new(dns.Msg).SetQuestion(name, kind)
	for _, edit := range edits {
		edit(message)
	}
	packet, err := message.Pack()
	if err != nil {
		panic(err)
	}
	return packet
}

func edns(m *dns.Msg) { m.SetEdns0(4096, false) }

// option adds an EDNS option whose data is in hex.
func option(code uint16, data string) edit {
	return func(m *dns.Msg) {
		if m.IsEdns0() == nil {
			edns(m)
		}
		raw, _ := hex.DecodeString(data)
		m.IsEdns0().Option = append(m.IsEdns0().Option, &dns.EDNS0_LOCAL{Code: code, Data: raw})
	}
}

func subnet(data string) edit { return option(optionSubnet, data) }

// describe is a reply in one line, as the library reads it.
func describe(t *testing.T, packet []byte) string {
	t.Helper()
	if packet == nil {
		return "dropped"
	}
	var m dns.Msg
	testkit.Check(t, m.Unpack(packet))
	words := []string{strings.Replace(dns.RcodeToString[m.Rcode], "BADSIG", "BADVERS", 1)}
	for i, set := range []bool{m.Authoritative, m.Truncated, m.RecursionAvailable, m.AuthenticatedData} {
		if set {
			words = append(words, []string{"aa", "tc", "ra", "ad"}[i])
		}
	}
	for i, records := range [][]dns.RR{m.Answer, m.Ns, m.Extra} {
		for _, record := range records {
			if opt, ok := record.(*dns.OPT); ok {
				words = append(words, fmt.Sprintf("edns%d%v", opt.Version(), opt.Option), map[bool]string{true: "do"}[opt.Do()])
			} else {
				words = append(words, []string{"an:", "ns:", "ar:"}[i], record.String())
			}
		}
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

const (
	soa    = `IN SOA ns1.edge.test. dns\.team.example.com. 1 7200 1800 1209600 5`
	noData = "NOERROR aa ns: edge.test. 5 " + soa
	shop   = "shop.edge.test."
	served = "NOERROR aa an: shop.edge.test. 30 IN A 198.51.100.7"
)

func cases() []struct {
	packet []byte
	want   string
} {
	good := question(shop, dns.TypeA, edns)
	return []struct {
		packet []byte
		want   string
	}{
		{question(shop, dns.TypeA), served},
		{question("SHoP.eDge.test.", dns.TypeA), "NOERROR aa an: SHoP.eDge.test. 30 IN A 198.51.100.7"},
		{question("edge.test.", dns.TypeA), "NOERROR aa an: edge.test. 30 IN A 198.51.100.7"},
		{question(shop, dns.TypeAAAA), noData},
		{question(shop, dns.TypeHTTPS), noData},
		{question(shop, dns.TypeNS), noData},
		{question(shop, dns.TypeSOA), noData},
		{question(shop, dns.TypeTXT), noData},
		{question("edge.test.", dns.TypeSOA), "NOERROR aa an: edge.test. 3600 " + soa},
		{question("edge.test.", dns.TypeNS), "NOERROR aa an: edge.test. 3600 IN NS ns1.edge.test. an: edge.test. 3600 IN NS ns.example.net. " +
			"ar: ns1.edge.test. 3600 IN A 192.0.2.53 ar: ns1.edge.test. 3600 IN AAAA 2001:db8::53"},
		{question("ns1.edge.test.", dns.TypeAAAA), "NOERROR aa an: ns1.edge.test. 3600 IN AAAA 2001:db8::53"},
		{question("_A.edge.test.", dns.TypeTXT), `NOERROR aa an: _A.edge.test. 1 IN TXT "one" an: _A.edge.test. 1 IN TXT "two"`},
		{question("big.edge.test.", dns.TypeTXT, edns), "NOERROR aa tc edns0[]"},
		{question(shop, dns.TypeANY), `NOERROR aa an: shop.edge.test. 3600 IN HINFO "RFC8482" ""`},

		{question("example.com.", dns.TypeA), "REFUSED"},
		{question(".", dns.TypeNS), "REFUSED"},
		{question("hedge.test.", dns.TypeA), "REFUSED"},
		{question(`a\.edge.test.`, dns.TypeA), "REFUSED"},
		{question("edge.test.", dns.TypeAXFR), "REFUSED"},
		{question("edge.test.", dns.TypeIXFR), "REFUSED"},
		{question(shop, dns.TypeA, func(m *dns.Msg) { m.Question[0].Qclass = dns.ClassCHAOS }), "REFUSED"},
		{question("edge.test.", dns.TypeSOA, func(m *dns.Msg) { m.Opcode = dns.OpcodeUpdate }), "NOTIMP"},
		{question(shop, dns.TypeA, func(m *dns.Msg) { m.Opcode, m.Question = 15, nil }), "NOTIMP"},

		{question(shop, dns.TypeA, option(65001, "abcd")), served + " edns0[]"},
		{question(shop, dns.TypeA, func(m *dns.Msg) { m.SetEdns0(0, true).AuthenticatedData = true }), served + " edns0[] do"},
		{question(shop, dns.TypeA, subnet("00011800c00002"), func(m *dns.Msg) { m.IsEdns0().SetVersion(1) }), "BADVERS edns0[]"},
		{question(shop, dns.TypeA, edns, edns), "FORMERR edns0[]"},
		{question(shop, dns.TypeA, edns, func(m *dns.Msg) { m.Extra[0].Header().Name = "a." }), "FORMERR edns0[]"},

		{question(shop, dns.TypeA, subnet("00011700c00002")), "NOERROR aa an: shop.edge.test. 30 IN A 192.0.2.0 edns0[192.0.2.0/23/20]"},
		{question(shop, dns.TypeAAAA, subnet("0002200020010db8")), "NOERROR aa an: shop.edge.test. 30 IN AAAA 2001:db8:: edns0[[2001:db8::]/32/20]"},
		{question(shop, dns.TypeA, subnet("00010000")), served + " edns0[0.0.0.0/0/0]"},
		{question(shop, dns.TypeA, subnet("00000000")), served + " edns0[0.0.0.0/0/0]"},
		{question(shop, dns.TypeAAAA, subnet("00011800c00002")), noData + " edns0[192.0.2.0/24/0]"},
		{question(shop, dns.TypeA, subnet("00011700c00003")), "FORMERR edns0[]"},
		{question(shop, dns.TypeA, subnet("00011800c0000200")), "FORMERR edns0[]"},
		{question(shop, dns.TypeA, subnet("00011800c000")), "FORMERR edns0[]"},
		{question(shop, dns.TypeA, subnet("00012100c000020000")), "FORMERR edns0[]"},
		{question(shop, dns.TypeA, subnet("00011818c00002")), "FORMERR edns0[]"},
		{question(shop, dns.TypeA, subnet("00030800c0")), "FORMERR edns0[]"},
		{question(shop, dns.TypeA, subnet("")), "FORMERR edns0[]"},
		{question(shop, dns.TypeA, subnet("00010000"), subnet("00010000")), "FORMERR edns0[]"},

		{nil, "dropped"},
		{good[:len(good)-1], "dropped"},
		{append(bytes.Clone(good), 0), "dropped"},
		{append(bytes.Clone(good[:headerSize-1]), 0, 0xc0, headerSize, 0, 1, 0, 1), "dropped"},
		{question(shop, dns.TypeA, func(m *dns.Msg) { m.Response = true }), "dropped"},
		{question(shop, dns.TypeA, func(m *dns.Msg) { m.Question = nil }), "dropped"},
		{question(shop, dns.TypeA, func(m *dns.Msg) { m.Question = append(m.Question, m.Question[0]) }), "dropped"},
	}
}

func TestReplies(t *testing.T) {
	r, buffer := newResponder(Limit{Rate: 1_000_000}), make([]byte, maxUDPReply)
	for _, c := range cases() {
		if got := describe(t, r.overUDP(buffer, c.packet, resolver, 0)); got != c.want {
			t.Errorf("%x:\n got %s\nwant %s", c.packet, got, c.want)
		}
		if allocs := testing.AllocsPerRun(5, func() { r.overUDP(buffer, c.packet, resolver, 0) }); allocs > 0 {
			t.Errorf("%s: %v allocations", c.want, allocs)
		}
	}
}

func TestWhatUDPHasNoRoomFor(t *testing.T) {
	r := newResponder(Limit{})
	got := describe(t, r.overTCP(nil, question("big.edge.test.", dns.TypeTXT), resolver))
	if strings.Count(got, "x") != 600 || strings.Count(got, `" "`) != 2 {
		t.Errorf("a long text over TCP: %s", got)
	}
	for kind, want := range map[uint16]int{dns.TypeA: policy.MaxAddresses, dns.TypeAAAA: 4} {
		got = describe(t, r.overUDP(nil, question(longName, kind, subnet("0002200020010db8")), resolver, 0))
		if strings.Count(got, "an:") != want || strings.Contains(got, " tc ") {
			t.Errorf("want %d addresses: %s", want, got)
		}
	}
}

func TestNothingIsDeniedBeforeItIsKnown(t *testing.T) {
	r := newResponder(Limit{})
	for contents, text := range map[*Contents]string{nil: "SERVFAIL", {}: noData} {
		r.Publish(contents)
		for kind, want := range map[uint16]string{dns.TypeA: "SERVFAIL", dns.TypeAAAA: "SERVFAIL", dns.TypeTXT: text, dns.TypeMX: noData} {
			if got := describe(t, r.overUDP(nil, question(shop, kind), resolver, 0)); got != want {
				t.Errorf("type %d with %v: got %s, want %s", kind, contents, got, want)
			}
		}
	}
}

func TestRateLimit(t *testing.T) {
	r, packet := newResponder(Limit{Rate: 10, SparesLoopback: true}), question("edge.test.", dns.TypeNS, subnet("00011800c00002"))
	for i, c := range []struct {
		source string
		at     time.Duration
		want   int
	}{
		{"198.51.100.7", 0, 10}, {"198.51.100.200", 0, 0}, {"198.51.100.7", 300 * time.Millisecond, 3}, {"198.51.101.7", time.Hour, 10},
		{"2001:db8::1", 2 * time.Hour, 10}, {"2001:db8:0:ff::1", 2 * time.Hour, 0}, {"127.0.0.1", 0, 30},
	} {
		whole := 0
		for range 30 {
			if reply := r.overUDP(nil, packet, netip.MustParseAddr(c.source), c.at); len(reply) > len(packet) {
				whole++
			} else if got := describe(t, reply); got != "NOERROR aa tc edns0[192.0.2.0/24/0]" {
				t.Fatalf("past the limit: %s", got)
			}
		}
		if whole != c.want {
			t.Errorf("step %d: %s got %d whole answers, want %d", i, c.source, whole, c.want)
		}
	}
	if got := describe(t, r.overTCP(nil, question(shop, dns.TypeA), resolver)); got != served {
		t.Errorf("TCP is limited: %s", got)
	}
}

// FuzzRespond holds every reply to the library's reading of it, and to the bounds on its size.
func FuzzRespond(f *testing.F) {
	for _, c := range cases() {
		f.Add(c.packet)
	}
	f.Add(question(longName, dns.TypeAAAA, edns))
	r := newResponder(Limit{})
	f.Fuzz(func(t *testing.T, packet []byte) {
		raw := r.overUDP(nil, packet, resolver, 0)
		if raw == nil {
			return
		}
		var query, reply dns.Msg
		testkit.Check(t, reply.Unpack(raw))
		if records := len(reply.Answer) + len(reply.Ns); len(raw) > min(len(packet)+128, maxUDPReply) || records == 0 && len(raw) > len(packet) {
			t.Fatalf("%d bytes got %d:\n%v", len(packet), len(raw), &reply)
		}
		if !reply.Response || reply.RecursionAvailable || packet[2]&0x80 != 0 || reply.Id != uint16At(packet, 0) {
			t.Fatalf("the header is wrong:\n%v", &reply)
		}
		if query.Unpack(packet) != nil || len(query.Question) == 0 {
			return
		}
		inZone := dns.IsSubDomain("edge.test.", query.Question[0].Name)
		if reply.Question[0] != query.Question[0] || reply.Authoritative && !inZone || reply.Rcode == dns.RcodeSuccess && !reply.Authoritative {
			t.Fatalf("%v\ngot\n%v", &query, &reply)
		}
	})
}
