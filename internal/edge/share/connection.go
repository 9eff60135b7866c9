package share

import (
	"container/list"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
)

// Socket is a client's connection, as far as ending it goes.
type Socket interface {
	// Evict closes it and cancels its work. It must not wait.
	Evict(abrupt bool)
}

// Connection is a client's connection in a Ledger. It belongs to one account at a time.
type Connection struct {
	socket Socket
	// charge is what it holds for being open.
	charge int64
	// account is nil once the connection has ended or been evicted.
	account atomic.Pointer[Account]
	// counted says that it is among its tenant's limited connections.
	counted  atomic.Bool
	requests atomic.Int32
	// used says that a request has got past the limit on connections.
	used atomic.Bool
	// active is roughly the Time at which it came, or last began a request.
	active atomic.Int64

	// mu guards the rest, and changes of account and counted. It comes before the ledger's lock.
	mu      sync.Mutex
	bytes   int64
	element *list.Element
}

// Open enters a connection as Unnamed, and reports whether descriptors are short.
func (l *Ledger) Open(c *Connection, socket Socket, secure bool) (short bool) {
	if c.socket, c.charge = socket, plainCharge; secure {
		c.charge = secureCharge
	}
	c.bytes = c.charge
	c.active.Store(int64(board.Now()))
	l.descriptors.Add(1)
	l.total.Add(c.bytes)
	c.enter(l.Unnamed)
	return l.pressure(descriptors) > ample
}

// Account returns the connection's account, or nil once it has ended.
func (c *Connection) Account() *Account { return c.account.Load() }

// Counted reports whether the connection is one of those that a's limit allows.
func (c *Connection) Counted(a *Account) bool { return c.counted.Load() && c.account.Load() == a }

func (c *Connection) enter(a *Account) {
	l := a.ledger
	a.exempt.Add(c.charge)
	a.held.Add(c.bytes)
	c.account.Store(a)
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.element = a.connections.PushBack(c); a.connections.Len() == 1 {
		l.holders[a] = struct{}{}
	}
}

func (c *Connection) leave(a *Account) {
	l := a.ledger
	a.held.Add(-c.bytes)
	if a.exempt.Add(-c.charge); c.counted.Swap(false) {
		a.count(c, -1)
	}
	a.publish()
	l.mu.Lock()
	defer l.mu.Unlock()
	if a.connections.Remove(c.element); a.connections.Len() == 0 {
		delete(l.holders, a)
	}
}

// Join makes the connection a's. With count, it also takes one of a's limited
// connections, or reports that there is none; one that another tenant counts then stays there.
func (c *Connection) Join(a *Account, count bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.account.Load()
	if old == nil || old == a && (c.counted.Load() || !count) {
		return true
	}
	allowed := !count || a.countConnection(c)
	if old != a && (allowed || !c.counted.Load()) {
		c.leave(old)
		c.enter(a)
		a.publish()
	}
	if count && allowed {
		c.counted.Store(true)
	}
	return allowed
}

// Uncount gives back the connection's place under its tenant's limit, if it has one.
func (c *Connection) Uncount() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if a := c.account.Load(); c.counted.Swap(false) {
		a.count(c, -1)
		a.publish()
	}
}

// Close takes the connection out of the ledger. It can be called again.
func (c *Connection) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if a := c.account.Swap(nil); a != nil {
		c.leave(a)
		a.ledger.total.Add(-c.bytes)
		a.ledger.descriptors.Add(-1)
	}
}

// Evict ends the connection, whatever it is doing.
func (c *Connection) Evict() {
	c.socket.Evict(c.requests.Load() > 0)
	c.Close()
}

// Fresh reports whether this is its first call for the connection.
func (c *Connection) Fresh() bool { return !c.used.Load() && !c.used.Swap(true) }

// EvictIfFresh ends a connection for which Fresh has not been called.
func (c *Connection) EvictIfFresh() {
	if !c.used.Load() {
		c.Evict()
	}
}

// Hold charges the connection for more bytes, or for fewer.
func (c *Connection) Hold(bytes int) {
	c.mu.Lock()
	a := c.account.Load()
	if a != nil {
		c.bytes += int64(bytes)
		a.held.Add(int64(bytes))
		a.ledger.total.Add(int64(bytes))
	}
	c.mu.Unlock()
	if a != nil {
		c.grew(a, bytes)
	}
}

// grew follows a change in work that has begun, and so can only be cut off, not refused.
func (c *Connection) grew(a *Account, bytes int) {
	over := a.farOverMemory()
	if bytes > 0 && (over || a.ledger.pressure(memory) >= gone && !a.makeRoom(memory, c)) {
		c.Evict()
	}
}

// idleFor returns how long the connection has had no request, or a negative time while it has one.
func (c *Connection) idleFor(now board.Time) time.Duration {
	if c.requests.Load() > 0 {
		return -1
	}
	return max(now.Sub(board.Time(c.active.Load())), 0)
}
