package link

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/wire"
	"github.com/bulkhead/bulkhead/shard"
)

// A worker whose beat is older than lateBeat has missed two.
const lateBeat = 600 * time.Millisecond

// grade is how fit a worker is for a connection. A higher one is fitter.
type grade = byte

const (
	unfit grade = iota
	// strained is a worker that is troubled or slow, and a second choice.
	strained
	fit
)

// health is what a node tells those who watch it, as JSON.
type health struct {
	Zone      string `json:"zone,omitempty"`
	Seed      []byte `json:"seed"`
	ShardSize int    `json:"shard_size"`
	// Workers has a grade for each shared worker. All are unfit on a node that takes no connection.
	Workers []grade `json:"workers"`
	wire.PeerPorts
	// Lends says that its release runs other nodes' scripts.
	Lends bool `json:"lends,omitempty"`
	// Drained says that it is to be sent only what no other node takes.
	Drained bool `json:"drained,omitempty"`
}

func parseHealth(payload []byte) (h health, ok bool) {
	ok = json.Unmarshal(payload, &h) == nil
	return h, ok && len(h.Seed) <= 256 && len(h.Workers) <= board.MaxWorkers && h.ShardSize >= 1 && h.ShardSize <= len(h.Workers)
}

func (h *health) usable() bool {
	return slices.ContainsFunc(h.Workers, func(g grade) bool { return g != unfit })
}

// gradeFor returns the grade of the best worker in a tenant's shard.
func (h *health) gradeFor(tenant string) (best grade) {
	for _, index := range shard.Pick(h.Seed, tenant, len(h.Workers), h.ShardSize) {
		best = max(best, min(h.Workers[index], fit))
	}
	return best
}

// describe returns this node's health.
func (l *link) describe() []byte {
	h := health{
		Zone: l.Info.Zone, Seed: l.Seed, ShardSize: l.ShardSize, Workers: make([]grade, len(l.Board.Workers)), Lends: l.sandboxes != nil,
		PeerPorts: wire.PeerPorts{HTTPPort: l.HTTP.Bound.Port(), HTTPSPort: l.HTTPS.Bound.Port()},
		Drained:   l.Board.Steering.Drained.Load(),
	}
	if now := board.Now(); l.takesConnections(now) {
		for i, worker := range l.Board.Workers {
			h.Workers[i] = gradeOf(worker, now)
		}
	}
	text, _ := json.Marshal(h) // it always encodes
	return text
}

// takesConnections reports whether the node is to be sent any, and has an ingress to place them.
func (l *link) takesConnections(now board.Time) bool {
	if l.Board.Draining.Load() {
		return false
	}
	for index := range board.Ingresses {
		ingress := node.Service{Role: node.Ingress, Index: index}.On(l.Board)
		if alive := board.Time(ingress.Alive.Load()); ingress.State() == board.Running && (alive == 0 || now.Sub(alive) <= board.SilentAfter) {
			return true
		}
	}
	return false
}

func gradeOf(worker *board.Worker, now board.Time) grade {
	switch {
	case claims(worker, now) && now >= board.Time(worker.Advice.TroubledUntil.Load()):
		return fit
	case worker.Usable(now):
		return strained
	}
	return unfit
}

// claims reports whether a worker can be expected to claim an offer at once.
func claims(worker *board.Worker, now board.Time) bool {
	return worker.State() == board.Running && !worker.Ignoring(now) && now.Sub(board.Time(worker.Beat.Load())) < lateBeat
}

// anyClaims reports whether one of this node's seats does.
func (l *link) anyClaims(seats []int) bool {
	now := board.Now()
	return slices.ContainsFunc(seats, func(seat int) bool { return claims(l.Board.Seats[seat], now) })
}
