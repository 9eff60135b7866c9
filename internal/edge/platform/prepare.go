// Package platform holds the data that every tenant shares: GeoIP, reputation, bots and rules.
//
// A file is mapped when it is first used, so processes share its pages and none parses it.
// A request keeps the versions that it began with, and finding them costs an atomic load.
// A file that is lost, cut short or written over kills no process: the previous version
// answers, and where there is none the request is told so. What has been replaced is
// released by the collector.
package platform

import (
	"fmt"
	"net/netip"

	"github.com/dustin/go-humanize"

	"github.com/bulkhead/bulkhead/internal/edge/waf/managed"
	"github.com/bulkhead/bulkhead/internal/match"
	"github.com/bulkhead/bulkhead/internal/match/addrset"
	"github.com/bulkhead/bulkhead/internal/match/bots"
	"github.com/bulkhead/bulkhead/internal/match/geo"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Prepared is a file of platform data in the form that workers use.
type Prepared struct {
	Bytes []byte
	// Entries counts its networks, addresses, bots or rules. With none, it is empty.
	Entries int
	// Summary says in a line what it is.
	Summary string
	// Warning, if set, is a clause that says why the operator should look again.
	Warning string
}

// Prepare checks all of a file and compiles it. A bad line gives a *wire.LineError.
func Prepare(kind wire.DataKind, source []byte) (p *Prepared, err error) {
	p = &Prepared{Bytes: source}
	switch kind {
	case wire.GeoIP:
		p.Entries, p.Summary, err = geo.Verify(source)
	case wire.Reputation:
		err = p.compileReputation(source)
	case wire.Bots:
		p.Bytes, p.Entries, err = bots.Compile(source)
		p.Summary = counted(p.Entries, "bot", "bots and ranges")
	case wire.Rules:
		p.Entries, p.Summary, err = managed.Check(source)
	default:
		err = fmt.Errorf("%q is no kind of platform data", kind)
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Prepared) compileReputation(source []byte) (err error) {
	if p.Bytes, p.Entries, err = addrset.Compile(source); err != nil {
		return err
	}
	set, err := addrset.Open(p.Bytes)
	if err != nil {
		return err
	}
	p.Summary = counted(p.Entries, "address or range", "addresses and ranges")
	if percent, family := coverage(set); percent > 12 {
		p.Warning = fmt.Sprintf("it covers about %d%% of public %s addresses", percent, family)
	}
	return nil
}

func counted(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return humanize.Comma(int64(n)) + " " + many
}

// samples is how many addresses of each family stand for the Internet.
const samples = 1 << 14

// sample returns addresses that are spread evenly over what is given out: IPv4 below
// multicast, and the blocks of IPv6 that the five regional registries have.
func sample(i int) (v4, v6 netip.Addr) {
	spread := uint32(i) * 0x9e3779b9 //nolint:gosec // it wraps on purpose
	b := [4]byte{byte(1 + i%223), byte(spread >> 24), byte(spread >> 16), byte(spread >> 8)}
	return netip.AddrFrom4(b), netip.AddrFrom16([16]byte{byte(0x24 + 2*(i%5)), b[1] & 0x0f, b[2], b[3], 15: 1})
}

// coverage estimates how much of the Internet a list has, in the family of which it has most.
func coverage(list match.AddressList) (percent int, family string) {
	var listed4, listed6 int
	for i := range samples {
		v4, v6 := sample(i)
		if list.Contains(v4) && v4.IsGlobalUnicast() && !v4.IsPrivate() {
			listed4++
		}
		if list.Contains(v6) {
			listed6++
		}
	}
	if listed6 > listed4 {
		return 100 * listed6 / samples, "IPv6"
	}
	return 100 * listed4 / samples, "IPv4"
}
