package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// printNodes lists nodes, with their sites if any names one.
func printNodes(con *console, nodes []wire.NodeStatus) {
	sited := slices.ContainsFunc(nodes, func(n wire.NodeStatus) bool { return n.Site != "" })
	section(con, nodes, "NODE\tSTAGE\tSTATE\tVERSION\tBEHIND\tREPORTED"+when(sited, "\tSITE"), func(n wire.NodeStatus) []any {
		stage := cmp.Or(when(n.Standby > 0, "standby"), strconv.Itoa(n.Stage))
		row := []any{n.Name, stage, n.State + when(n.Drained, ", drained"), n.Version, humanize.Comma(int64(n.Behind)), humanize.Time(n.Reported)}
		if sited {
			row = append(row, n.Site)
		}
		return row
	})
}

// printSteering shows the DNS servers, what the live ones see, and the drains.
func printSteering(con *console, status *wire.Status) {
	section(con, status.DNSServers, "DNS SERVER\tZONE\tSTATE\tTTL\tHEARD", func(s wire.DNSServer) []any {
		return []any{s.Name, s.Domain, cmp.Or(when(s.Live, "live"), "dead"), s.TTL, humanize.Time(s.Heard)}
	})
	live := slices.DeleteFunc(slices.Clone(status.DNSServers), func(s wire.DNSServer) bool { return !s.Live })
	for _, s := range live {
		if len(s.Down) > 0 {
			con.printf("DNS server %s gets no good answer to its probes from %s", s.Name, nameSome(s.Down, "node"))
		}
		if s.OnStandby {
			con.printf("DNS server %s sends critical tenants to the standby fleet alone.", s.Name)
		}
	}
	for _, n := range status.Nodes {
		if _, public := n.FleetNode(); len(live) > 0 && !public {
			con.printf("Node %s has no --public-ip, so DNS sends it no clients.", n.Name)
		} else if len(live) > 0 && len(n.Endpoints) == 0 {
			con.printf("Node %s is of an earlier release: DNS probes it at ports 80 and 8080, and does not know its load.", n.Name)
		}
	}
	section(con, worstSites(live), "SITE\tRING\tHEALTHY\tLOAD\tSHED", func(s wire.SiteState) []any {
		ring := cmp.Or(when(s.Standby, "standby"), s.Ring, wire.RingPrimary)
		return []any{s.Name, ring, fmt.Sprintf("%d of %d", s.Healthy, s.Nodes), fmt.Sprintf("%.0f%%", 100*s.Load), fmt.Sprintf("%.0f%%", 100*s.Shed)}
	})
	if len(status.Drains) > 0 {
		con.printf("")
		con.table(drainRows(status.Drains))
	}
}

// worstSites gives each site the worst figures that any of the servers has for it.
func worstSites(servers []wire.DNSServer) (sites []wire.SiteState) {
	worst := map[string]wire.SiteState{}
	for _, server := range servers {
		for _, site := range server.Sites {
			key := fmt.Sprintf("%t %s\x00%s", site.Standby, site.Name, site.Ring)
			if other, seen := worst[key]; seen {
				site.Healthy, site.Load, site.Shed = min(site.Healthy, other.Healthy), max(site.Load, other.Load), max(site.Shed, other.Shed)
			}
			worst[key] = site
		}
	}
	for _, key := range slices.Sorted(maps.Keys(worst)) {
		sites = append(sites, worst[key])
	}
	return sites
}
