package origin

import (
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/egress"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

// loadGroup returns a probed group, as a tenant's image has it.
func loadGroup(t *testing.T, n *Network, tenant string, policy egress.Policy, origins ...*fb.OriginT) *Group {
	t.Helper()
	img, err := image.Open(image.Encode(&fb.TenantT{Name: tenant, Groups: []*fb.GroupT{{
		Timeout: 1, ConnectTimeout: 1, Origins: origins, Probe: &fb.ProbeT{Path: "/", Method: "GET", Interval: 1e9, Samples: 1, Passes: 1},
	}}}))
	testkit.Check(t, err)
	var config fb.Group
	img.Groups(&config, 0)
	g, err := n.NewGroup(tenant, policy, &config)
	testkit.Check(t, err)
	return g
}

func TestTheNodesZoneComesFirstWithinAPriority(t *testing.T) {
	probes := new(board.Probes)
	in := func(zone string) *Group {
		at := func(name, zone string, priority byte) *fb.OriginT {
			return &fb.OriginT{Url: name, Host: name, Zone: zone, Priority: priority, Weight: 1}
		}
		n := &Network{Zone: zone, Probes: probes, Counters: new(board.Counters)}
		return loadGroup(t, n, "shop", egress.Policy{}, at("a", "west", 1), at("b", "East", 1), at("c", "", 1), at("d", "east", 2), at("e", "north", 2))
	}
	three := func(g *Group) (urls string) {
		for range 3 {
			urls += string(g.pick(time.Now(), nil, nil).url)
		}
		return urls
	}
	for zone, want := range map[string]string{"east": "bbb", "west": "aaa", "": "abc", "south": "abc", "north": "abc"} {
		if got := three(in(zone)); got != want {
			t.Errorf("a node in %q picks %s, want %s", zone, got, want)
		}
	}

	g, order := in("east"), ""
	for tried := []*member(nil); len(tried) < len(g.members); {
		tried = append(tried, g.pick(time.Now(), nil, tried))
		order += string(tried[len(tried)-1].url)
	}
	if order != "bacde" {
		t.Errorf("retries go to %s", order)
	}
	if g = in("east"); g.pick(time.Now(), g.members[0], nil) != g.members[0] {
		t.Error("the zone beats affinity")
	}
	g.observe(g.members[1], &message.Failure{Cause: message.ConnectionRefused, Retry: message.Always}, 0)
	g.members[1].ejectedUntil += board.Time(time.Hour)
	if got := three(g); got != "aca" {
		t.Errorf("with its own ejected, a node picks %s", got)
	}
}
