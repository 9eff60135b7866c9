// Package rate counts requests for the firewall's rate limits.
//
// A count is shared by all of a node's processes, and is named by a hash that is the same
// on every node, so nothing that a client sent is kept. A request cannot escape a limit by
// leaving out or repeating what it is counted by, and however full other rules make the
// node's table, a rule still counts in memory of its own. Only making that allocates.
package rate

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/match"
)

// These are in KiB.
const (
	// privateSize is that of a table that is not on a board.
	privateSize = 16
	// A tenant's rules divide reserveSize among them, but each gets leastReserve.
	reserveSize, leastReserve = 256, 2
)

// Counter is one process's handle on the node's counts.
type Counter struct {
	table func() *board.RateTable
	// serves says that the counts are of clients' requests, so none may be dropped.
	serves bool
}

// Open returns the counter of a board. With a nil one, as in a taster, counts are the process's own.
func Open(b *board.Board) *Counter {
	return &Counter{sync.OnceValue(func() *board.RateTable {
		if b == nil {
			return board.NewRateTable(privateSize)
		}
		return b.Rates.Table()
	}), b != nil}
}

// Limits makes one tenant's limits. All are made before any is counted.
type Limits struct {
	Tenant *fb.Tenant
	// Grew is told the bytes that they come to hold.
	Grew  func(bytes int)
	count int
}

func (all *Limits) newReserve() *board.RateTable {
	table := board.NewRateTable(max(reserveSize/all.count, leastReserve))
	all.Grew(table.Size())
	return table
}

// Limit is one rule's rate. It is safe for concurrent use.
type Limit struct {
	requests uint32
	per      time.Duration
	by       []key
	owner    board.RateOwner
	// seed stands for the tenant, its secret, the rule and all of the above.
	seed [16]byte
	// reserve has the keys for which the node's table has no room.
	reserve func() *board.RateTable
}

// key is one of the things that requests are counted by.
type key struct {
	part match.Part
	name string
}

// New returns the limit of a rule. Its counts outlast a change of the tenant
// that leaves the rule's name and rate alone.
func (all *Limits) New(rule []byte, source *fb.Rate) (*Limit, error) {
	all.count++
	tenant, l := all.Tenant, &Limit{requests: source.Limit(), per: time.Duration(source.Per()), reserve: sync.OnceValue(all.newReserve)}
	if l.per < time.Second || l.per > board.MaxRateWindow {
		return nil, errors.New("a rate's window is out of range")
	}
	// Nodes of different releases share counts only while these texts stay as they are.
	whose := fmt.Appendf(nil, "rate %x %q %d", tenant.SecretBytes(), tenant.Name(), tenant.Life())
	which := fmt.Appendf(slices.Clip(whose), " %q %d %d", rule, l.requests, int64(l.per))
	for i := range source.ByLength() {
		var by fb.RateKey
		source.By(&by, i)
		k := key{match.Part(by.Field()), string(by.Name())}
		if int(k.part) >= len(match.PartNames) || k.part.Named() != (k.name != "") {
			return nil, errors.New("a rate counts by something that this release does not know")
		}
		l.by, which = append(l.by, k), fmt.Appendf(which, " %d %q", by.Field(), k.name)
	}
	ofTenant, ofRule := sha256.Sum256(whose), sha256.Sum256(which)
	l.owner = board.NewRateOwner(binary.BigEndian.Uint32(ofTenant[:]), binary.BigEndian.Uint32(ofRule[len(l.seed):]))
	copy(l.seed[:], ofRule[:])
	return l, nil
}

// String words the limit, as in "100 in 1m0s by client_ip".
func (l *Limit) String() string {
	if len(l.by) == 0 {
		return fmt.Sprintf("%d in %v", l.requests, l.per)
	}
	names := make([]string, len(l.by))
	for i, k := range l.by {
		names[i] = strings.TrimSpace(k.part.String() + " " + k.name)
	}
	return fmt.Sprintf("%d in %v by %s", l.requests, l.per, strings.Join(names, " and "))
}

// Count counts a request. If it is over the limit, it returns how long that will last; else zero.
// now is the present, not the request's start: a slow client would be counted in the past.
func (c *Counter) Count(l *Limit, s *match.Subject, now time.Time) time.Duration {
	key := board.RateKey{Owner: l.owner, Hash: l.hash(s)}
	wait := c.table().Count(key, l.requests, l.per, board.At(now))
	if wait == board.NoRateRoom && c.serves {
		wait = l.reserve().Count(key, l.requests, l.per, board.At(now))
	}
	return max(wait, 0)
}

// Each value in what is hashed follows its length, or one of these.
const (
	markDigest = sha256.Size + 1 + iota
	markIPv4
	markIPv6
)

func (l *Limit) hash(s *match.Subject) uint64 {
	text := append(make([]byte, 0, 160), l.seed[:]...)
	for _, k := range l.by {
		if k.part.IsAddress() {
			text = appendAddress(text, s.Address(k.part))
			continue
		}
		switch value := s.Sole(k.part, k.name); {
		case len(value) == 0:
			text = appendAddress(text, s.Address(match.ClientIP))
		case len(value) > sha256.Size:
			digest := sha256.Sum256(value)
			text = append(append(text, markDigest), digest[:]...)
		default:
			text = append(append(text, byte(len(value))), value...)
		}
	}
	sum := sha256.Sum256(text)
	return binary.BigEndian.Uint64(sum[:])
}

// appendAddress takes the /64 of an IPv6 address, since one client has all of that.
func appendAddress(text []byte, address netip.Addr) []byte {
	whole := address.As16()
	if address.Is4() {
		return append(append(text, markIPv4), whole[12:]...)
	}
	return append(append(text, markIPv6), whole[:8]...)
}
