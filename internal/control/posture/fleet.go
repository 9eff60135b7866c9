package posture

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// Fleet is what control knows of all but tenants.
type Fleet struct {
	Nodes      []wire.NodeStatus
	Drains     []wire.Drain
	DNSServers []wire.DNSServer
	// Backup is when the newest began, or zero.
	Backup time.Time
	Drills []wire.DrillRecord
}

type node = wire.NodeStatus

func onStandby(n *node) bool { return n.Standby > 0 }
func isLive(n *node) bool    { return n.State == wire.NodeLive }
func usable(n *node) bool    { return isLive(n) && !n.Drained }

func nameOf(n *node) string { return n.Name }
func zoneOf(n *node) string { return n.Zone }
func siteOf(n *node) string { return n.Site }

func groupBy[K comparable](nodes []*node, key func(*node) K) map[K][]*node {
	groups := map[K][]*node{}
	for _, n := range nodes {
		groups[key(n)] = append(groups[key(n)], n)
	}
	return groups
}

func only(nodes []*node, keep func(*node) bool) []*node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return !keep(n) })
}

// Fleet makes the checks that are FromFleet.
func (r *Review) Fleet(f Fleet) {
	all := make([]*node, len(f.Nodes))
	for i := range f.Nodes {
		all[i] = &f.Nodes[i]
	}
	ordinary := only(all, func(n *node) bool { return !onStandby(n) })
	serving := only(ordinary, usable)
	r.nodes(all, serving)
	r.stages(ordinary)
	r.zones(serving)
	r.sites(serving)
	r.capacity(nodeCapacity, "node", serving, nameOf)
	r.capacity(zoneCapacity, "zone", serving, zoneOf)
	r.capacity(siteCapacity, "site", serving, siteOf)
	r.dnsServers(f.DNSServers)
	r.addresses(all)
	r.standbyFleet(only(all, onStandby), ordinary)
	r.drains(f.Drains)
	r.backup(f.Backup)
	r.drills(f.Drills)
}

func (r *Review) nodes(all, serving []*node) {
	r.saw(singleNode, count(len(serving), "node")+" can take clients.")
	if len(serving) < 2 {
		r.find(wire.Finding{
			ID: singleNode, Subject: theFleet,
			Problem: []string{"No node is", "Only one node is"}[len(serving)] + " live, undrained and not on standby.",
			Fix:     "Start another on a machine of its own: `bulkhead node --control URL --name NAME`.",
		})
	}
	r.saw(deadNode, "No node is dead or unfit.")
	for _, n := range all {
		f := wire.Finding{ID: deadNode, Subject: "node/" + n.Name}
		switch n.State {
		case wire.NodeLive:
			continue
		case wire.NodeDead:
			f.Problem = "It last reported " + r.ago(n.Reported) + "."
			f.Fix = "Start it again or, if it is gone for good, run `bulkhead forget " + argument(n.Name) + "`."
		default:
			f.Problem, f.Fix = "It is unfit, and counts for nothing: "+n.Unfit+".", "Wait if it is starting, and otherwise see its log."
			f.Severity = wire.SeverityWarning
		}
		if n.Drained {
			f.Severity = wire.SeverityWarning // It is down for maintenance.
		}
		r.find(f)
	}
}

// stages counts drained nodes too, since rollouts do.
func (r *Review) stages(ordinary []*node) {
	stages := groupBy(ordinary, func(n *node) int { return n.Stage })
	numbers, staffed := slices.Sorted(maps.Keys(stages)), 0
	for _, number := range numbers {
		live := only(stages[number], isLive)
		f := wire.Finding{ID: thinStage, Subject: "stage/" + strconv.Itoa(number), Fix: fmt.Sprintf("Run at least two nodes with `--stage %d`.", number)}
		switch staffed += min(len(live), 1); len(live) {
		case 0:
			f.Problem = "It has no live node, so every change waits there."
			r.find(f)
		case 1:
			f.Problem = "Its only live node is " + live[0].Name + ". Without that, every change would wait."
			r.find(f)
		}
	}
	r.saw(thinStage, "No stage has fewer than two live nodes.")
	if staffed < 2 {
		r.find(wire.Finding{
			ID: noCanary, Subject: theFleet, Problem: "There are not two stages with live nodes, so a bad change reaches every node at once.",
			Fix: "Run a few nodes that see real traffic with `--stage 0`, and the rest with `--stage 1`.",
		})
		return
	}
	first := stages[numbers[0]]
	r.saw(noCanary, fmt.Sprintf("Changes pass %d stages, and reach %s of %d first.", len(numbers), count(len(first), "node"), len(ordinary)))
	if !slices.ContainsFunc(first, usable) {
		r.find(wire.Finding{
			ID: noCanary, Subject: "stage/" + strconv.Itoa(numbers[0]), Problem: "Every node of the first stage is drained or down, so no clients try a change there.",
			Fix: fmt.Sprintf("End a drain with `bulkhead drain --undo NAME`, or start a node with `--stage %d`.", numbers[0]),
		})
	}
}

func (r *Review) zones(serving []*node) {
	zones := groupBy(serving, zoneOf)
	unplaced := zones[""]
	delete(zones, "")
	r.saw(singleZone, "The nodes are in "+count(len(zones), "zone")+".")
	f := wire.Finding{ID: singleZone, Subject: theFleet, Fix: "Run nodes in at least two zones, and start each with `--zone NAME`."}
	switch len(zones) {
	case 0:
		f.Problem = "No node that takes clients names a zone."
		r.find(f)
	case 1:
		f.Problem = "The nodes that take clients name only " + called("zone", slices.Collect(maps.Keys(zones))[0]) + "."
		r.find(f)
	default:
		for _, n := range unplaced {
			r.find(wire.Finding{
				ID: singleZone, Subject: "node/" + n.Name, State: wire.PostureUnknown,
				Problem: "It names no zone, so it may be lost with any of them.", Fix: "Restart it with `--zone NAME`.",
			})
		}
	}
}

func (r *Review) sites(serving []*node) {
	sites := len(groupBy(serving, siteOf))
	r.saw(singleSite, "The nodes are in "+count(sites, "site")+".")
	if sites < 2 {
		problem := "No site has a node that takes clients."
		if sites == 1 {
			problem = "Every node that takes clients is in " + called("site", serving[0].Site) + "."
		}
		r.find(wire.Finding{ID: singleSite, Subject: theFleet, Problem: problem, Fix: "Run nodes in a second place, and start each with `--site NAME`."})
	}
}
