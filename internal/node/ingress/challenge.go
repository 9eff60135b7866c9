package ingress

import (
	"bytes"

	"github.com/bulkhead/bulkhead/internal/node/placement"
	"github.com/bulkhead/bulkhead/internal/wire"
	"github.com/bulkhead/bulkhead/shard"
)

// Any worker can answer a CA's challenge. So ingress lets one through for a host whose
// rollout has yet to reach the node, and keeps it from a cell, which may be down.

// challenges is one version of the bulletin.
type challenges struct {
	challenged     map[challenge]bool
	challengesRead uint32
}

type challenge struct {
	host   string
	secure bool
}

func seeksToken(head []byte) bool {
	return bytes.HasPrefix(head, []byte("GET /.well-known/acme-challenge/"))
}

// placeChallenge returns a place with no tenant for a visitor that may be a CA, and whose
// host has no shared worker. usual is the host's place, if it has one. It returns nil for
// any other visitor.
func (in *ingress) placeChallenge(v *visitor, host []byte, usual *placement.Place) *placement.Place {
	if !v.seeksToken && !v.peer.Validating || usual != nil && len(usual.Ruling.Cells) == 0 {
		return nil
	}
	if in.Board.Challenges.Version() != in.challengesRead {
		var published []wire.Challenge
		in.challengesRead, _ = in.Board.Challenges.Read(&published)
		in.challenged = make(map[challenge]bool, len(published))
		for _, c := range published {
			in.challenged[challenge{c.Host, c.Type == "tls-alpn-01"}] = true
		}
	}
	switch {
	case !in.challenged[challenge{string(host), v.peer.Validating}]:
		return nil
	case usual != nil:
		return &placement.Place{Host: usual.Host, Shard: usual.Shard}
	}
	return &placement.Place{Host: bytes.Clone(host), Shard: shard.Pick(in.Seed, string(host), len(in.Board.Workers), in.ShardSize)}
}
