package posture

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// soundFleet meets every goal. Nodes n0 and n1 are in site s0 and zone z0, n2 and n3 in s1
// and z1, and n4 is on standby.
func soundFleet() Fleet {
	server := wire.DNSServer{Live: true, SteeringState: wire.SteeringState{Domain: "edge.example"}}
	f := Fleet{Backup: now.Add(-day), DNSServers: []wire.DNSServer{server, server}}
	for i := range 5 {
		f.Nodes = append(f.Nodes, wire.NodeStatus{Name: fmt.Sprint("n", i), State: wire.NodeLive, Reported: now, NodeInfo: wire.NodeInfo{
			Stage: i % 2, Site: fmt.Sprint("s", i/2), Zone: fmt.Sprint("z", i/2), PublicIP: "192.0.2.1",
			Presence: wire.Presence{Capacity: 1000, Cores: 4}, Peak: wire.Peak{Rate: 400, Load: 0.4},
		}})
	}
	f.Nodes[4].Standby = day
	for _, name := range goalNames {
		f.Drills = append(f.Drills, wire.DrillRecord{Name: name + "-down", Passed: now.Add(-20 * day)})
	}
	return f
}

func everyNode(change func(*node)) func(*Fleet) {
	return func(f *Fleet) {
		for i := range f.Nodes {
			change(&f.Nodes[i])
		}
	}
}

func TestFleet(t *testing.T) {
	const bothZones = "zone-capacity:zone/z0 zone-capacity:zone/z1"
	for name, c := range map[string]struct {
		goal       string
		change     func(*Fleet)
		want, says string
	}{
		"sound": {goal: "fleet", change: func(*Fleet) {}},
		"empty": {
			change: func(f *Fleet) { *f = Fleet{} },
			want:   "single-node:fleet node-capacity:fleet no-canary:fleet single-zone:fleet zone-capacity:fleet stale-backup:control no-drill:fleet",
			says:   "`bulkhead drill zone-down --record`",
		},
		"one zone":             {change: everyNode(func(n *node) { n.Zone = "a" }), want: "single-zone:fleet zone-capacity:fleet", says: "at least 2,000 requests"},
		"no zone":              {change: everyNode(func(n *node) { n.Zone = "" }), want: "single-zone:fleet zone-capacity:fleet"},
		"no zone, and no need": {goal: "node", change: everyNode(func(n *node) { n.Zone = "" })},
		"a node with no zone":  {change: func(f *Fleet) { f.Nodes[0].Zone = "" }, want: "?single-zone:node/n0"},
		"busy":                 {change: func(f *Fleet) { f.Nodes[0].Peak.Rate = 480 }, want: bothZones, says: "Add 100 requests a second outside"},
		"busy by its CPU":      {change: func(f *Fleet) { f.Nodes[0].Peak.Load = 0.8 }, want: bothZones, says: "Add 500 requests"},
		"busy, in cores":       {change: everyNode(func(n *node) { n.Capacity, n.Peak.Load = 0, 0.5 }), want: bothZones, says: "Add 2.00 cores"},
		"one large node": {
			goal: "node", change: func(f *Fleet) { f.Nodes[0].Capacity = 4000 }, want: "node-capacity:node/n0", says: "94% of the 3,000",
		},
		"idle": {change: everyNode(func(n *node) { n.Peak = wire.Peak{} }), want: "~?node-capacity:fleet ~?zone-capacity:fleet"},
		"earlier release": {
			change: func(f *Fleet) { f.Nodes[1].Presence = wire.Presence{} }, want: "?node-capacity:node/n1 ?zone-capacity:node/n1",
		},
		"dead": {
			change: func(f *Fleet) { f.Nodes[0].Name, f.Nodes[0].State = "a;b", wire.NodeDead },
			want:   "dead-node:node/a;b thin-stage:stage/0 zone-capacity:zone/z1", says: "forget 'a;b'",
		},
		"one stage": {change: everyNode(func(n *node) { n.Stage = 3 }), want: "no-canary:fleet"},
		"a stage on standby is none": {
			change: everyNode(func(n *node) { n.Stage = int(n.Standby / day) }), want: "no-canary:fleet",
		},
		"canaries drained": {goal: "node", change: everyNode(func(n *node) { n.Drained = n.Stage == 0 }), want: "no-canary:stage/0"},
		"forgotten drain": {
			change: func(f *Fleet) {
				f.Drains = []wire.Drain{
					{DrainTarget: wire.DrainTarget{Kind: wire.DrainSite, Name: "s9"}, Since: now.Add(-2 * day)},
					{DrainTarget: wire.DrainTarget{Kind: wire.DrainNode, Name: "n9"}, Since: now.Add(-time.Hour)},
				}
			},
			want: "old-drain:site/s9", says: "drain --undo s9",
		},
		"one site":           {goal: "site", change: everyNode(func(n *node) { n.Site = "" }), want: "single-site:fleet site-capacity:fleet"},
		"a large site":       {goal: "site", change: func(f *Fleet) { f.Nodes[2].Site = "s0" }, want: "site-capacity:site/s0", says: "Add 1,000"},
		"no address":         {goal: "site", change: func(f *Fleet) { f.Nodes[2].PublicIP = "" }, want: "no-public-ip:node/n2"},
		"no DNS":             {goal: "site", change: func(f *Fleet) { f.DNSServers = nil }, want: "single-dns:fleet"},
		"no DNS, or need":    {change: func(f *Fleet) { f.DNSServers = nil }},
		"dead DNS":           {change: func(f *Fleet) { f.DNSServers[0].Live = false }, want: "single-dns:domain/edge.example"},
		"no standby":         {goal: "fleet", change: func(f *Fleet) { f.Nodes[4].Drained = true }, want: "no-standby:fleet"},
		"standby next door":  {goal: "fleet", change: func(f *Fleet) { f.Nodes[4].Site = "s1" }, want: "standby-site:node/n4"},
		"stale backup":       {change: func(f *Fleet) { f.Backup = now.Add(-49 * time.Hour) }, want: "stale-backup:control", says: "49 hours ago"},
		"backup of tomorrow": {change: func(f *Fleet) { f.Backup = now.Add(day) }, want: "?stale-backup:control"},
		"old drill": {
			change: func(f *Fleet) { f.Drills = []wire.DrillRecord{{Name: "kill", Passed: now.Add(-31 * day)}} }, want: "no-drill:fleet", says: "kill, 31 days ago",
		},
		"failed drill": {
			change: func(f *Fleet) { f.Drills = []wire.DrillRecord{{Name: "zone-down", Failed: now}} }, want: "no-drill:fleet ~no-drill:drill/zone-down",
		},
		"another drill": {change: func(f *Fleet) { f.Drills = slices.Delete(f.Drills, 1, 2) }, want: "~no-drill:fleet"},
	} {
		t.Run(name, func(t *testing.T) {
			f := soundFleet()
			c.change(&f)
			expect(t, review(wire.PostureQuery{Goal: c.goal, Ignore: []string{notCritical}}, func(r *Review) { r.Fleet(f) }), c.want, c.says)
		})
	}
}
