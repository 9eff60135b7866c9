package link

import (
	"context"
	"net"
	"net/netip"
	"time"

	"github.com/bulkhead/bulkhead/internal/node/link/loan"
	"github.com/bulkhead/bulkhead/internal/node/link/site"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// A peer's silence is counted in this link's own ticks, so that a pause of this machine
// condemns none.
const (
	// Past quietTicks it is not usable, and at redialTicks it is dialled afresh.
	quietTicks  = int(time.Second / tick)
	redialTicks = int(5 * time.Second / tick)
	// At goneTicks its testimony is dropped, and the connections that it carries are cut.
	goneTicks = int(10 * time.Second / tick)
)

// peer is another node of the site.
type peer struct {
	name, key string
	// member ends when the peer is one no longer, or has another key.
	member context.Context
	expel  context.CancelFunc
	redial signal

	// The rest is under the link's lock.
	listed wire.Member
	// calledFrom is its listener, going by its latest call, and metAt where it last answered.
	calledFrom netip.AddrPort
	metAt      netip.Addr
	// contact ends when it has gone, and is then replaced.
	contact context.Context
	sever   context.CancelFunc

	// watching is the line on which it tells its health, if any.
	watching  *line
	silent    int
	health    health
	layer     site.Layer
	testimony []byte

	// lanes are idle, oldest first, and carrying counts the connections that it serves for this node.
	lanes    []idleLane
	carrying int

	// borrower sends it jobs, and has a lock of its own.
	borrower loan.Borrower
	rest     rest
	// servedAt is when it last ran one. Until lastUntil, the other peers are asked first.
	servedAt, lastUntil time.Time
}

func (p *peer) usable() bool { return p.watching != nil && p.silent <= quietTicks && p.health.usable() }

// readMembers takes the agent's list, if it has changed.
func (l *link) readMembers() {
	l.mu.Lock()
	defer l.mu.Unlock()
	stamp := l.folder.MembersStamp()
	if stamp == l.members {
		return
	}
	before, saved := l.peers, l.folder.Layers()
	l.members, l.peers = stamp, map[string]*peer{}
	for _, m := range l.folder.Members(l.Info.LayerGroup()) {
		if m.Name == l.Name || l.peers[m.Name] != nil {
			continue
		}
		p := before[m.Name]
		if p == nil || p.key != m.PeerKey {
			p = l.newPeer(m, saved[m.Name])
		} else if p.listed != m {
			p.listed = m
			p.redial.raise()
		}
		l.peers[m.Name] = p
	}
	for name, p := range before {
		if l.peers[name] != p {
			p.expel()
			p.dropLanes(len(p.lanes))
			l.learnt.raise()
		}
	}
	close(l.membersChanged)
	l.membersChanged = make(chan struct{})
	l.changed()
}

func (l *link) newPeer(m wire.Member, saved site.Layer) *peer {
	p := &peer{name: m.Name, key: m.PeerKey, listed: m, redial: make(signal, 1)}
	if saved.Key == p.key {
		p.layer = saved
	}
	if address, err := netip.ParseAddrPort(m.Peer); err == nil {
		p.metAt = address.Addr().Unmap()
	}
	p.member, p.expel = context.WithCancel(l.life)
	p.contact, p.sever = context.WithCancel(p.member)
	p.borrower.Dial = func(ctx context.Context) (net.Conn, error) { return l.dialLender(ctx, p) }
	go l.watch(p)
	return p
}

// agePeers counts a tick against each peer.
func (l *link) agePeers() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range l.peers {
		p.expireLanes()
		switch p.silent++; p.silent {
		case quietTicks + 1:
			l.changed()
		case redialTicks:
			if p.watching != nil {
				p.watching.cut()
			}
		case goneTicks:
			p.sever()
			p.contact, p.sever = context.WithCancel(p.member)
			p.testimony = nil
			l.changed()
		}
	}
}

// contactWith returns a context that ends when the peer has gone or is expelled.
func (l *link) contactWith(p *peer) context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	return p.contact
}

// calledFrom notes that a peer has begun to watch this node, and so is up.
func (l *link) calledFrom(p *peer, listener netip.AddrPort) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p.calledFrom = listener; p.watching == nil {
		p.redial.raise()
	}
}

func (l *link) hasMetAt(address netip.Addr) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range l.peers {
		if p.metAt == address || p.calledFrom.Addr() == address {
			return true
		}
	}
	return false
}

// keepLayers saves what peers have said of their shards, apart from all that must not wait for a disk.
func (l *link) keepLayers() {
	for {
		select {
		case <-l.life.Done():
			return
		case <-l.learnt:
		}
		layers := map[string]site.Layer{}
		l.mu.Lock()
		for name, p := range l.peers {
			if p.layer.Workers > 0 {
				layers[name] = p.layer
			}
		}
		l.mu.Unlock()
		if err := l.folder.SaveLayers(layers); err != nil {
			l.Logger.Warn("cannot save the shards of the site's nodes, so a restart forgets them until each answers", "error", err)
		}
	}
}
