package ingress

import (
	"bytes"

	"github.com/bulkhead/bulkhead/internal/node/placement"
	"github.com/bulkhead/bulkhead/internal/wire"
	"github.com/bulkhead/bulkhead/shard"
)

// A CA may reach a node before the rollout of a new domain does. Any worker can answer
// its challenge, so ingress lets that through though the host is unknown.

// challenges has the hosts of one version of the bulletin.
type challenges struct {
	challengedHosts map[string]bool
	challengesRead  uint32
}

func seeksToken(head []byte) bool {
	return bytes.HasPrefix(head, []byte("GET /.well-known/acme-challenge/"))
}

func (in *ingress) challenged(host []byte) bool {
	if in.Board.Challenges.Version() != in.challengesRead {
		var published []wire.Challenge
		in.challengesRead, _ = in.Board.Challenges.Read(&published)
		in.challengedHosts = make(map[string]bool, len(published))
		for _, challenge := range published {
			in.challengedHosts[challenge.Host] = true
		}
	}
	return in.challengedHosts[string(host)]
}

// placeChallenge returns a place with no tenant.
func (in *ingress) placeChallenge(host []byte) *placement.Place {
	return &placement.Place{Host: bytes.Clone(host), Shard: shard.Pick(in.Seed, string(host), len(in.Board.Workers), in.ShardSize)}
}
