package agent

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/node/link/site"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// membersEvery is the longest between two fetches of the site's members.
	membersEvery = 3 * time.Second
	// The shortest doubles from firstMembersGap to lastMembersGap while the link keeps
	// asking, as it does while a stranger knocks.
	firstMembersGap = 20 * time.Millisecond
	lastMembersGap  = 500 * time.Millisecond
	// unlistedFor is how long a peer that works is kept though control does not list it.
	unlistedFor = time.Minute
	// routeTimeout bounds the look-up of control's address.
	routeTimeout = 500 * time.Millisecond
)

// directory is a Control that lists a site's nodes.
type directory interface {
	Members(ctx context.Context, site string) (*wire.Members, error)
}

// introduce completes what reports say of the node as a layer. What it cannot find
// out is left to the next call.
func (a *agent) introduce(ctx context.Context, info *wire.NodeInfo) {
	host, port, err := net.SplitHostPort(info.Peer)
	if err != nil {
		return
	}
	if key, err := site.In(a.Data).Key(); err == nil { // the link says why not
		info.PeerKey = site.KeyText(key.Public().(ed25519.PublicKey))
	}
	if a.Peer.Bound.IsValid() {
		port = strconv.Itoa(int(a.Peer.Bound.Port()))
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = a.hostTowardsControl(ctx)
	}
	info.Peer = net.JoinHostPort(host, port)
}

// hostTowardsControl returns the address from which this machine reaches control, or "".
func (a *agent) hostTowardsControl(ctx context.Context) string {
	if !a.inFleet() {
		if own := a.Admin.Bound.Addr(); own.IsValid() && !own.IsUnspecified() {
			return own.String()
		}
		return "127.0.0.1"
	}
	ctx, cancel := context.WithTimeout(ctx, routeTimeout)
	defer cancel()
	for _, address := range a.Control {
		if !strings.Contains(address, "://") {
			address = "//" + address
		}
		control, err := url.Parse(address)
		if err != nil {
			continue
		}
		// This only asks the kernel for a route: nothing is sent.
		if conn, err := new(net.Dialer).DialContext(ctx, "udp", net.JoinHostPort(control.Hostname(), cmp.Or(control.Port(), "443"))); err == nil {
			_ = conn.Close()
			return netip.MustParseAddrPort(conn.LocalAddr().String()).Addr().String()
		}
	}
	return ""
}

// askForPeers has keepPeers fetch soon. The link does the same when a stranger knocks.
func (a *agent) askForPeers() { a.Board.Peers.Wake() }

// keepPeers keeps the link's list of the site's nodes in step with control's.
func (a *agent) keepPeers(ctx context.Context) {
	control, ok := a.control.(directory)
	if !ok || a.Info.Peer == "" {
		return
	}
	asked := make(chan struct{}, 1)
	go a.awaitAsking(ctx, asked)
	folder := site.In(a.Data)
	roll := peerRoll{self: a.Name, members: folder.Members(a.Info.LayerGroup())}
	sayFull := sync.OnceFunc(func() {
		a.Logger.Warn("the site has as many layers as it can, and nodes later by name are left out; split it with --site", "limit", wire.MaxMembers)
	})
	for gap, saved := firstMembersGap, true; ; {
		if listed, err := control.Members(ctx, a.Info.LayerGroup()); err == nil {
			if len(listed.Items) == wire.MaxMembers {
				sayFull()
			}
			var peers []wire.Peer
			a.Board.Peers.Read(&peers)
			if roll.update(listed.Items, peers, time.Now()) || !saved {
				err := folder.SaveMembers(a.Info.LayerGroup(), roll.members)
				if err != nil && saved {
					a.Logger.Error("cannot save the list of the site's nodes, so the link does not see its changes", "error", err)
				}
				if saved = err == nil; saved {
					gap = firstMembersGap
					a.Board.Testimony.Wake() // the link waits there, and looks at the list when it wakes
				}
			}
		}
		if !pace.Sleep(ctx, gap) {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-asked:
			gap = min(2*gap, lastMembersGap)
		case <-time.After(membersEvery - gap):
			gap = firstMembersGap
		}
	}
}

// awaitAsking passes on each change and each Wake of the Peers bulletin.
func (a *agent) awaitAsking(ctx context.Context, asked chan<- struct{}) {
	defer context.AfterFunc(ctx, a.askForPeers)()
	for ctx.Err() == nil {
		a.Board.Peers.Await(a.Board.Peers.Version(), time.Minute)
		select {
		case asked <- struct{}{}:
		default:
		}
	}
}

// peerRoll is the site's other nodes, in order of name.
type peerRoll struct {
	self    string
	members []wire.Member
	// unlisted has the time since which control has left each out.
	unlisted map[string]time.Time
}

// update takes control's list, and reports whether the members have changed. A control
// that is new or restored lists only those that have reported to it. So a list without
// this node removes nobody, and any other keeps a peer that works for a while.
func (r *peerRoll) update(listed []wire.Member, peers []wire.Peer, now time.Time) bool {
	lists := func(name string) bool {
		return slices.ContainsFunc(listed, func(m wire.Member) bool { return m.Name == name })
	}
	if !lists(r.self) {
		return false
	}
	members := slices.DeleteFunc(slices.Clone(listed), func(m wire.Member) bool { return m.Name == r.self })
	unlisted := map[string]time.Time{}
	for _, m := range r.members {
		if lists(m.Name) {
			continue
		}
		since := cmp.Or(r.unlisted[m.Name], now)
		if now.Sub(since) < unlistedFor && slices.ContainsFunc(peers, func(p wire.Peer) bool { return p.Name == m.Name && p.Usable }) {
			members, unlisted[m.Name] = append(members, m), since
		}
	}
	slices.SortFunc(members, func(a, b wire.Member) int { return cmp.Compare(a.Name, b.Name) })
	changed := !slices.Equal(members, r.members)
	r.members, r.unlisted = members, unlisted
	return changed
}
