package link

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// bulletins is what the link knows of those that it writes.
type bulletins struct {
	// stale is under the link's lock. The rest belongs to keepTime.
	stale bool
	// versions are those of Peers and Hearsay when it last looked.
	versions [2]uint32
	crowded  bool
}

// changed has the bulletins brought up to date. The caller holds the lock.
func (l *link) changed() {
	l.bulletins.stale = true
	l.news.raise()
}

// recall takes over the testimony that the last link had heard.
func (l *link) recall() {
	var hearsay map[string]json.RawMessage
	l.Board.Hearsay.Read(&hearsay)
	l.mu.Lock()
	defer l.mu.Unlock()
	for name, p := range l.peers {
		if p.watching == nil {
			p.testimony = hearsay[name]
		}
	}
	l.changed()
}

func (l *link) bulletinVersions() [2]uint32 {
	return [2]uint32{l.Board.Peers.Version(), l.Board.Hearsay.Version()}
}

// publish writes the bulletins that differ from what the link knows. It leaves them to
// a successor, and puts right what a predecessor wrote late.
func (l *link) publish() {
	if l.draining.Err() != nil || l.self.Succeeded() {
		return
	}
	l.mu.Lock()
	if !l.bulletins.stale && l.bulletins.versions == l.bulletinVersions() {
		l.mu.Unlock()
		return
	}
	l.bulletins.stale = false
	peers, hearsay := []wire.PeerEntry{}, map[string]json.RawMessage{}
	for name, p := range l.peers {
		peers = append(peers, wire.PeerEntry{
			Peer:      wire.Peer{Name: name, Usable: p.usable(), Seed: p.layer.Seed, Workers: p.layer.Workers, ShardSize: p.layer.ShardSize},
			PeerPorts: p.health.PeerPorts, Lends: p.lends(),
		})
		if len(p.testimony) > 0 {
			hearsay[name] = p.testimony
		}
	}
	l.mu.Unlock()
	slices.SortFunc(peers, func(a, b wire.PeerEntry) int { return cmp.Compare(a.Name, b.Name) })
	update(&l.Board.Peers, peers)
	left := updateHearsay(&l.Board.Hearsay, hearsay)
	if len(left) > 0 && !l.bulletins.crowded {
		l.Logger.Warn("the site's testimony is too long, so the guard does not hear some nodes", "nodes", left)
	}
	l.bulletins.versions, l.bulletins.crowded = l.bulletinVersions(), len(left) > 0
}

// update writes a value unless the bulletin has it, and reports whether it fits.
func update(bulletin *board.Bulletin, value any) bool {
	var present json.RawMessage
	bulletin.Read(&present)
	text, err := json.Marshal(value)
	return err == nil && (bytes.Equal(text, present) || bulletin.Write(json.RawMessage(text)))
}

// updateHearsay leaves out the longest testimony until the rest fits, and returns whose.
func updateHearsay(bulletin *board.Bulletin, hearsay map[string]json.RawMessage) (left []string) {
	for !update(bulletin, hearsay) {
		longest := slices.MaxFunc(slices.Sorted(maps.Keys(hearsay)), func(a, b string) int { return cmp.Compare(len(hearsay[a]), len(hearsay[b])) })
		delete(hearsay, longest)
		left = append(left, longest)
	}
	return left
}
