package ingress

import (
	"testing"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/node/placement"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestOnlyAPublishedChallengeWithNoSharedWorkerIsPlacedApart(t *testing.T) {
	r := newRig(t)
	r.ShardSize = 2
	r.Board.Challenges.Write([]wire.Challenge{{Host: "http.test", Type: "http-01"}, {Host: "alpn.test", Type: "tls-alpn-01"}})
	fetching, validating := visitor{seeksToken: true}, visitor{peer: message.Peer{Validating: true}}
	shared := &placement.Place{Tenant: "a", Shard: []int{0, 1}}
	confined := &placement.Place{Tenant: "a", Shard: []int{0, 1}, Ruling: wire.Ruling{State: wire.Quarantined, Cells: []int{cellA}}}
	for i, c := range []struct {
		v     visitor
		host  string
		usual *placement.Place
		apart bool
	}{
		{fetching, "http.test", nil, true}, {validating, "alpn.test", nil, true}, {fetching, "http.test", confined, true},
		{fetching, "http.test", shared, false}, {validating, "http.test", confined, false},
		{fetching, "other.test", nil, false}, {visitor{}, "http.test", nil, false},
	} {
		if place := r.placeChallenge(&c.v, []byte(c.host), c.usual); (place != nil) != c.apart || c.apart && len(place.Seats()) != 2 {
			t.Errorf("case %d is placed at %+v", i, place)
		}
	}
}
