package nameserver

import (
	"io"
	"net/netip"
	"slices"
	"sync"
)

const maxConnections = 1024

// callers are the open TCP connections. A new one always gets in: at the limit it takes the
// place of the oldest from the network that has most, so a greedy source displaces only itself.
type callers struct {
	limit int

	mu        sync.Mutex
	total     int
	byNetwork map[netip.Prefix][]io.Closer
}

func (c *callers) admit(from netip.Prefix, conn io.Closer) {
	if displaced := c.add(from, conn); displaced != nil {
		_ = displaced.Close()
	}
}

func (c *callers) add(from netip.Prefix, conn io.Closer) (displaced io.Closer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.total == c.limit {
		greediest, most := from, len(c.byNetwork[from])
		for other, conns := range c.byNetwork {
			if len(conns) > most {
				greediest, most = other, len(conns)
			}
		}
		displaced = c.byNetwork[greediest][0]
		c.remove(greediest, displaced)
	}
	if c.byNetwork == nil {
		c.byNetwork = map[netip.Prefix][]io.Closer{}
	}
	c.byNetwork[from] = append(c.byNetwork[from], conn)
	c.total++
	return displaced
}

func (c *callers) leave(from netip.Prefix, conn io.Closer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(from, conn)
}

func (c *callers) remove(from netip.Prefix, conn io.Closer) {
	i := slices.Index(c.byNetwork[from], conn)
	if i < 0 {
		return
	}
	c.total--
	if c.byNetwork[from] = slices.Delete(c.byNetwork[from], i, i+1); len(c.byNetwork[from]) == 0 {
		delete(c.byNetwork, from)
	}
}

func (c *callers) count() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.total
}
