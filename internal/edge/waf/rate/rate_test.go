package rate

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/match"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

func packed(pack func(*flatbuffers.Builder) flatbuffers.UOffsetT) []byte {
	builder := flatbuffers.NewBuilder(0)
	builder.Finish(pack(builder))
	return builder.FinishedBytes()
}

func newLimit(tenant fb.TenantT, rule string, source fb.RateT) (*Limit, error) {
	all := &Limits{Tenant: fb.GetRootAsTenant(packed(tenant.Pack), 0), Grew: func(int) {}}
	return all.New([]byte(rule), fb.GetRootAsRate(packed(source.Pack), 0))
}

// once returns a limit of one request a minute.
func once(t testing.TB, by ...*fb.RateKeyT) *Limit {
	l, err := newLimit(fb.TenantT{Name: "shop"}, "rule", fb.RateT{Limit: 1, Per: int64(time.Minute), By: by})
	testkit.Check(t, err)
	return l
}

func by(part match.Part, name string) *fb.RateKeyT {
	return &fb.RateKeyT{Field: byte(part), Name: name}
}

type atlas struct{}

func (atlas) Country(address netip.Addr) ([2]byte, bool) { return [2]byte{'F', 'R'}, address.Is6() }

// request reads "address target name:value ...".
func request(text string) *match.Subject {
	words, s := strings.Fields(text), new(match.Subject)
	s.Client, s.Socket, s.Target, s.Geography = netip.MustParseAddr(words[0]), netip.MustParseAddrPort("10.0.0.1:80"), []byte(words[1]), atlas{}
	for _, line := range words[2:] {
		name, value, _ := strings.Cut(line, ":")
		s.Header = append(s.Header, match.Field{Name: []byte(name), Value: []byte(value)})
	}
	return s
}

func TestWhichRequestsShareACount(t *testing.T) {
	address, header, long := once(t, by(match.ClientIP, "")), once(t, by(match.Header, "key")), strings.Repeat("x", 500)
	pair := once(t, by(match.Header, "a"), by(match.Header, "b"))
	for _, c := range []struct {
		limit         *Limit
		first, second string
		share         bool
	}{
		{address, "192.0.2.1 /", "192.0.2.2 /", false},
		{address, "192.0.2.1 /", "::ffff:192.0.2.1 /", true},
		{address, "::ffff:192.0.2.1 /", "::ffff:192.0.2.2 /", false},
		{address, "2001:db8::1 /", "2001:db8::ffff:0:0:2 /", true},
		{address, "2001:db8::1 /", "2001:db8:0:1::1 /", false},
		{once(t, by(match.SocketIP, "")), "192.0.2.1 /", "192.0.2.2 /", true},
		{once(t, by(match.Country, "")), "192.0.2.1 /", "192.0.2.2 /", true},
		{once(t, by(match.Country, "")), "192.0.2.1 /", "2001:db8::1 /", false},
		{once(t), "192.0.2.1 /a", "2001:db8::1 /b", true},
		{header, "192.0.2.1 / Key:a", "192.0.2.2 / KEY:a", true},
		{header, "192.0.2.1 / Key:a", "192.0.2.1 / Key:A", false},
		{header, "192.0.2.1 / Key:a", "192.0.2.2 / Key:a Key:a", true},
		{header, "192.0.2.1 / Key:a Key:1", "192.0.2.1 / Key:2 Key:a", true},
		{header, "192.0.2.1 /", "192.0.2.1 / Key:", true},
		{header, "192.0.2.1 /", "192.0.2.2 /", false},
		{header, "49.50.51.52 /", "192.0.2.2 / Key:1234", false},
		{header, "192.0.2.1 / Key:" + long, "192.0.2.2 / Key:" + long, true},
		{header, "192.0.2.1 / Key:" + long + "a", "192.0.2.1 / Key:" + long + "b", false},
		{pair, "192.0.2.1 / A:xy B:z", "192.0.2.1 / A:x B:yz", false},
		{pair, "192.0.2.1 / A:x B:y", "192.0.2.2 / B:y A:x", true},
		{once(t, by(match.Cookie, "id")), "192.0.2.1 / Cookie:id=7;x=1", `192.0.2.2 / Cookie:x=2;id="7"`, true},
		{once(t, by(match.QueryParam, "id")), "192.0.2.1 /?id=a", "192.0.2.2 /?x=1&%69d=%61", true},
		{once(t, by(match.Path, "")), "192.0.2.1 /a?1", "192.0.2.2 /b/../%61?2", true},
	} {
		counter, now := Open(nil), time.Now()
		first, second := counter.Count(c.limit, request(c.first), now), counter.Count(c.limit, request(c.second), now)
		if first != 0 || (second > 0) != c.share {
			t.Errorf("%v: %.40q waits %v, and then %.40q waits %v", c.limit, c.first, first, c.second, second)
		}
	}
}

func openBoard(t testing.TB) *board.Board {
	b, file, err := board.Create(1)
	testkit.Check(t, err)
	testkit.Check(t, file.Close())
	return b
}

func TestWhichLimitsShareCounts(t *testing.T) {
	b, shop, source := openBoard(t), fb.TenantT{Name: "shop"}, fb.RateT{Limit: 1, Per: int64(time.Minute)}
	for i, c := range []struct {
		tenant fb.TenantT
		rule   string
		source fb.RateT
		share  bool
	}{
		{shop, "a", source, false},
		{fb.TenantT{Name: "shop", EdgeId: "changed"}, "a", source, true},
		{fb.TenantT{Name: "blog"}, "a", source, false},
		{fb.TenantT{Name: "shop", Life: 1}, "a", source, false},
		{fb.TenantT{Name: "shop", Secret: []byte("s")}, "a", source, false},
		{shop, "b", source, false},
		{shop, "a", fb.RateT{Limit: 1, Per: int64(time.Hour)}, false},
	} {
		l, err := newLimit(c.tenant, c.rule, c.source)
		testkit.Check(t, err)
		if wait := Open(b).Count(l, request("192.0.2.1 /"), time.Now()); (wait > 0) != c.share {
			t.Errorf("case %d waits %v", i, wait)
		}
	}
}

func TestARuleCountsInATableThatOthersHaveFilled(t *testing.T) {
	table, now := board.NewRateTable(1), time.Now()
	for i := range uint32(1000) {
		table.Count(board.RateKey{Owner: board.NewRateOwner(i, 0), Hash: uint64(i)}, 1, time.Hour, board.At(now))
	}
	// With the full table's windows as long as the rules', no room comes back.
	counter, charged := &Counter{func() *board.RateTable { return table }, true}, 0
	all := &Limits{Tenant: fb.GetRootAsTenant(packed(new(fb.TenantT).Pack), 0), Grew: func(bytes int) { charged += bytes }}
	source := fb.GetRootAsRate(packed((&fb.RateT{Limit: 3, Per: int64(time.Hour), By: []*fb.RateKeyT{by(match.Path, "")}}).Pack), 0)
	limits := make([]*Limit, 200)
	for i := range limits {
		var err error
		limits[i], err = all.New(fmt.Append(nil, i), source)
		testkit.Check(t, err)
	}
	passing := func(l *Limit, client, requests int) (passed int) {
		s := request(fmt.Sprint("192.0.2.1 /", client))
		for range requests {
			if counter.Count(l, s, now) == 0 {
				passed++
			}
		}
		return passed
	}
	for i, l := range limits {
		if a, b := passing(l, 0, 5), passing(l, 1, 5); a != 3 || b != 3 {
			t.Fatalf("rule %d let %d and %d requests through, want 3 each", i, a, b)
		}
	}
	for client := range 500 {
		passing(limits[0], 2+client, 1)
	}
	if spent, newcomer := passing(limits[0], 0, 5), passing(limits[0], -1, 2000); spent != 0 || newcomer > 1000 {
		t.Errorf("after the rule's own flood, %d requests of a spent key passed, and %d of a busy newcomer", spent, newcomer)
	}
	if least := len(limits) * leastReserve << 10; charged < least || charged > 2*least {
		t.Errorf("the tenant was charged %d bytes for reserves of %d", charged, least)
	}
}

func TestRatesOfAnotherReleaseAreRefused(t *testing.T) {
	for _, source := range []fb.RateT{
		{Limit: 1, Per: int64(48 * time.Hour)},
		{Limit: 1, Per: int64(time.Hour), By: []*fb.RateKeyT{by(200, "")}},
		{Limit: 1, Per: int64(time.Hour), By: []*fb.RateKeyT{by(match.Cookie, "")}},
	} {
		if _, err := newLimit(fb.TenantT{}, "", source); err == nil {
			t.Errorf("%+v was taken", source)
		}
	}
}

func TestCountingDoesNotAllocate(t *testing.T) {
	l := once(t, by(match.Header, "a"), by(match.Header, "b"), by(match.Cookie, "c"), by(match.Country, ""))
	counter, s, now := Open(nil), request("192.0.2.1 / Cookie:c=1 A:"+strings.Repeat("x", 500)), time.Now()
	if allocations := testing.AllocsPerRun(100, func() {
		now = now.Add(40 * time.Second)
		counter.Count(l, s, now)
	}); allocations != 0 {
		t.Errorf("a count takes %v allocations", allocations)
	}
}

func BenchmarkCount(b *testing.B) {
	for name, clients := range map[string]uint32{"one": 1, "50000": 50_000, "flood": 1 << 31} {
		b.Run(name, func(b *testing.B) {
			l, counter, s, now := once(b, by(match.ClientIP, "")), Open(openBoard(b)), request("192.0.2.1 /"), time.Now()
			l.requests = 1e8
			var address [4]byte
			for i := uint32(0); b.Loop(); i++ {
				binary.BigEndian.PutUint32(address[:], i%clients)
				s.Client = netip.AddrFrom4(address)
				counter.Count(l, s, now)
			}
		})
	}
}
