package posture

import (
	"github.com/bulkhead/bulkhead/internal/wire"
)

// dnsServers checks each zone that has any. Below the goal site there need be none, since
// a load balancer may stand in front of the nodes.
func (r *Review) dnsServers(servers []wire.DNSServer) {
	const fix = " in at least two places, and name each in the zone's NS records."
	r.saw(singleDNS, "`bulkhead dns` is not in use, and this goal does not need it.")
	if len(servers) == 0 && r.goal >= goalSite {
		r.find(wire.Finding{
			ID: singleDNS, Subject: theFleet, Problem: "No DNS server steers clients between sites.",
			Fix: "Run `bulkhead dns --control URL --domain ZONE`" + fix,
		})
	}
	live := map[string]int{}
	for _, server := range servers {
		n := live[server.Domain]
		if server.Live {
			n++
		}
		live[server.Domain] = n
	}
	for domain, n := range live {
		r.saw(singleDNS, "Each DNS zone has at least two live servers.")
		if n < 2 {
			r.find(wire.Finding{
				ID: singleDNS, Subject: "domain/" + domain, Problem: "It has " + count(n, "live DNS server") + ".",
				Fix: "Run `bulkhead dns --control URL --domain " + argument(domain) + "`" + fix,
			})
		}
	}
}

func (r *Review) addresses(all []*node) {
	r.saw(noPublicIP, "No node that takes clients lacks a public address.")
	for _, n := range only(all, usable) {
		if _, known := n.FleetNode(); !known {
			r.find(wire.Finding{
				ID: noPublicIP, Subject: "node/" + n.Name,
				Problem: "It has no address that DNS could send clients to.", Fix: "Restart it with `--public-ip IP`.",
			})
		}
	}
}

func (r *Review) standbyFleet(standby, ordinary []*node) {
	const fix = "`bulkhead node --standby 24h --site NAME --public-ip IP`"
	ready := len(only(standby, usable))
	r.saw(noStandby, count(ready, "standby node")+" can take clients.")
	if ready == 0 {
		r.find(wire.Finding{
			ID: noStandby, Subject: theFleet, Problem: "No standby node is live and undrained.",
			Fix: "Start one in a place that shares nothing with the rest: " + fix + ".",
		})
	}
	r.saw(standbySite, "No standby node shares a site with an ordinary one.")
	sites := groupBy(ordinary, siteOf)
	for _, n := range only(standby, func(n *node) bool { return sites[n.Site] != nil }) {
		r.find(wire.Finding{
			ID: standbySite, Subject: "node/" + n.Name,
			Problem: "It shares " + called("site", n.Site) + " with " + count(len(sites[n.Site]), "ordinary node") + ", and so their fate.",
			Fix:     "Move it to a site of its own: " + fix + ".",
		}, "site/"+n.Site)
	}
}
