// Package inspect answers questions about a running node from its board and its
// store. It asks no process anything, so it answers however sick they are.
package inspect

import (
	"slices"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/explain"
	"github.com/bulkhead/bulkhead/internal/edge/platform"
	"github.com/bulkhead/bulkhead/internal/edge/recent"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/placement"
	"github.com/bulkhead/bulkhead/internal/node/shield"
	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Node is a wire.LocalNode.
type Node struct {
	config *node.Config
	board  *board.Board
	store  *store.Store
	places *placement.Map
	stage  *explain.Stage
}

// New returns the view of the node that child is part of.
func New(child *node.Child) *Node {
	tenants := store.Open(child.Data)
	return &Node{
		config: &child.Config, board: child.Board, store: tenants,
		places: placement.New(tenants, child.Board, child.Seed, child.ShardSize),
		stage: &explain.Stage{
			Data: platform.FolderIn(child.Data), GeoIP: child.GeoIP,
			TrustedProxies: child.TrustedProxies, HTTPPort: child.HTTP.Bound.Port(), HTTPSPort: child.HTTPS.Bound.Port(),
		},
	}
}

// Ready implements wire.LocalNode.
func (n *Node) Ready() bool { return n.board.Ready() && n.board.Serves(board.Now()) }

// Describe implements wire.LocalNode.
func (n *Node) Describe() wire.Node {
	return wire.Node{
		Name: n.config.Name, Ready: n.Ready(), HTTP: n.config.HTTP.Bound.String(), HTTPS: n.config.HTTPS.Bound.String(),
		Workers: n.config.Workers, ShardSize: n.config.ShardSize, Processes: append(n.processes(), n.sandboxProcesses()...),
		Version: n.config.Info.Version, Notices: shield.Notices(n.store), EgressIPs: n.config.Info.EgressIPs, Data: n.data(),
		SandboxDefences: n.defences(), Tunnels: n.tunnels(),
	}
}

func (n *Node) processes() (all []wire.Process) {
	add := func(role node.Role, index int, p *board.Process) {
		all = append(all, wire.Process{
			Role: string(role), Index: index, PID: int(p.PID.Load()), State: p.State().String(), Restarts: int(p.Restarts.Load()),
		})
	}
	for _, service := range node.Services {
		if n.config.Runs(service.Role) && (service.Role != node.Hub || n.board.Tunnels.Wanted.Load()) {
			add(service.Role, service.Index, service.On(n.board))
		}
	}
	for i := range n.board.Workers {
		add(node.Worker, i, &n.board.Workers[i].Process)
	}
	for i, cell := range n.board.Cells {
		if cell.State() != board.Down || cell.Advice.DueAt.Load() != 0 {
			add(node.Cell, len(n.board.Workers)+i, &cell.Process)
		}
	}
	return all
}

// Where implements wire.LocalNode.
func (n *Node) Where(host string) (wire.Placement, bool) {
	place, failure := n.places.Find([]byte(host))
	if failure != nil {
		return wire.Placement{}, false
	}
	return wire.Placement{
		Tenant: place.Tenant, Quarantined: place.Ruling.State == wire.Quarantined || n.store.Quarantined(place.Tenant) != "",
		Cells:  len(place.Ruling.Cells),
		Layers: append([]wire.Layer{{Node: n.config.Name, Workers: slices.Sorted(slices.Values(place.Shard))}}, n.otherLayers(place.Tenant)...),
	}, true
}

// Holds implements wire.LocalNode.
func (n *Node) Holds(tenant string) bool { return n.store.Holds(tenant) }

// RecentErrors implements wire.LocalNode.
func (n *Node) RecentErrors(tenant string) []wire.EdgeError {
	found := recent.Of(n.board, tenant)
	for i := range found {
		found[i].Node = n.config.Name
	}
	return found
}
