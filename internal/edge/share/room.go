package share

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/meter"
)

type resource uint8

const (
	descriptors resource = iota
	memory
	resources
)

type pressure uint8

const (
	ample pressure = iota
	// From short on, the tenant that holds most gets no more, and loses idle connections.
	short
	// From gone on, it loses busy ones to others, and gets no more even if it is alone.
	gone
	// From spent on, its new connections are closed with no answer.
	spent
)

const (
	// maxHeadroom bounds each of the two steps, from short to gone and from there to the end.
	maxHeadroom = 256
	// A tenant with under one part in lightPart of a resource is never refused it.
	lightPart = 16
	// stalledAfter is how long a new connection has to bring a request before it counts as idle.
	stalledAfter = 250 * time.Millisecond
	// A search for a connection to close looks at no more than searchLength, and one
	// need closes no more than maxEvictions.
	searchLength, maxEvictions = 64, 16
	// verdictLasts spaces out the searches for the tenant that holds most.
	verdictLasts = 20 * time.Millisecond
)

func (l *Ledger) pressure(r resource) pressure {
	used, all, step := l.descriptors.Load()+meter.Files(), l.means.Descriptors, min(l.means.Descriptors/12, maxHeadroom)
	if r == memory {
		used, all, step = l.total.bytes(), l.means.Memory, l.means.Memory/12
	}
	switch {
	case used <= all-2*step:
		return ample
	case used <= all-step:
		return short
	case used <= all-step/2:
		return gone
	}
	return spent
}

// weight is how much of a resource the account holds. A request may have a descriptor
// to its origin. It needs the ledger's lock.
func (a *Account) weight(r resource) int64 {
	if r == memory {
		return a.held.bytes()
	}
	return int64(a.connections.Len()) + a.held.requests()
}

// verdict names the account that held most of a resource at one time.
type verdict struct {
	account *Account
	weight  int64
	at      board.Time
}

func (l *Ledger) findHeaviest(r resource, now board.Time) *Account {
	v := &l.heaviest[r]
	if v.account == nil || now.Sub(v.at) > verdictLasts || v.account.connections.Len() == 0 || v.account.weight(r) < v.weight/2 {
		*v = verdict{at: now}
		for a := range l.holders {
			if weight := a.weight(r); weight > v.weight {
				v.account, v.weight = a, weight
			}
		}
	}
	return v.account
}

// alone reports whether no other tenant has a connection.
func (l *Ledger) alone(a *Account) bool {
	others := len(l.holders) - min(l.Unnamed.connections.Len(), 1)
	if a != l.Unnamed {
		others -= min(a.connections.Len(), 1)
	}
	return others == 0
}

// MayOpen reports whether the tenant may open a descriptor, and makes room for it
// if need be. A nil Account always may.
func (a *Account) MayOpen() bool { return a == nil || a.makeRoom(descriptors, nil) }

// Fit makes room for a connection that has just come, and reports whether it is to
// be served. Where there is not even room to refuse it politely, it is evicted.
func (c *Connection) Fit() bool {
	a := c.account.Load()
	if a == nil || a.makeRoom(descriptors, c) && a.makeRoom(memory, c) {
		return true
	}
	if a.ledger.pressure(descriptors) == spent || a.ledger.pressure(memory) == spent {
		c.Evict()
	}
	return false
}

// makeRoom reports whether the tenant may have more of a resource. While that is
// short, it closes connections of the tenant that holds most, but never asking.
func (a *Account) makeRoom(r resource, asking *Connection) bool {
	l := a.ledger
	for evicted := 0; evicted < maxEvictions; evicted++ {
		level := l.pressure(r)
		if level == ample {
			break
		}
		if spare := l.spare.Load(); r == descriptors && spare != nil && (*spare)() {
			continue
		}
		victim, refuse := l.choose(a, r, level, asking)
		if victim == nil {
			return !refuse
		}
		victim.Evict()
	}
	return true
}

// choose returns the connection to close so that a can have more of r. Without one,
// it reports whether a is to go without.
func (l *Ledger) choose(a *Account, r resource, level pressure, asking *Connection) (victim *Connection, refuse bool) {
	now := board.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	if level == short && l.alone(a) {
		return nil, false
	}
	from := l.findHeaviest(r, now)
	if from == nil || a.weight(r) >= from.weight(r) {
		from, refuse = a, a.weight(r) > [...]int64{l.means.Descriptors, l.means.Memory}[r]/lightPart
	}
	var longest time.Duration
	for range min(from.connections.Len(), searchLength) {
		element := from.connections.Front()
		from.connections.MoveToBack(element) // so that the next search goes on from here
		c, _ := element.Value.(*Connection)
		idle := c.idleFor(now)
		switch {
		case c == asking, victim != nil && idle <= longest:
		case idle < 0 && (level < gone || from == a):
		case level < gone && idle < stalledAfter && !c.used.Load():
		default:
			victim, longest = c, idle
		}
	}
	return victim, refuse
}
