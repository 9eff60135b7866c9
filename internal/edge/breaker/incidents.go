package breaker

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// maxIncidents bounds those of one node's breakers.
const maxIncidents = 64

// Incidents returns the breakers of a node that are open or have lately closed: the
// node's own first, then the newest. Any process may call it. An incident keeps its
// ID, and has one more revision when it ends. On a node where none has ever opened,
// it costs one load.
func Incidents(shared *board.Breakers, node string) []wire.Incident {
	var own, tenants []wire.Incident
	used := shared.Used.Load()
	for feature, name := range names {
		if name == "" || used&(1<<feature) == 0 {
			continue
		}
		circuits := &shared.Features[feature]
		closeLapsed(circuits, board.Now()) // with no traffic, no worker would
		own = appendIncidents(own, &circuits.Node, node, name)
		for i := range circuits.Keys {
			if circuits.Keys[i].Load() != 0 {
				tenants = appendIncidents(tenants, &circuits.Tenants[i], node, name)
			}
		}
	}
	slices.SortFunc(tenants, func(a, b wire.Incident) int { return b.Updated.Compare(a.Updated) })
	return append(own, tenants[:min(len(tenants), maxIncidents-len(own))]...)
}

func appendIncidents(incidents []wire.Incident, c *board.Circuit, node, feature string) []wire.Incident {
	for i := range c.Outages {
		outage := &c.Outages[i]
		began, ended := outage.Began.Load(), outage.Ended.Load()
		if began == 0 || ended != 0 && time.Since(time.Unix(0, ended)) > lapseAfter {
			continue
		}
		tenant, reason := c.Description()
		if outage.Began.Load() != began {
			continue // it is being written
		}
		incident := opened(node, feature, tenant, strings.ToValidUTF8(reason, ""), time.Unix(0, began).UTC())
		if ended != 0 {
			resolve(&incident, time.Unix(0, ended).UTC())
		}
		incidents = append(incidents, incident)
	}
	return incidents
}

func opened(node, feature, tenant, reason string, at time.Time) wire.Incident {
	scope, detail := "the node", "its probe failed: "+reason
	if tenant != "" {
		scope, detail = "tenant "+tenant, fmt.Sprintf("it failed %d times within %v: %s", failureLimit, failureWindow, reason)
	}
	sum := sha256.Sum256(fmt.Appendln(nil, node, feature, tenant, at.UnixNano()))
	return wire.Incident{
		ID: fmt.Sprintf("%x", sum[:8]), Revision: 1, Node: node, Kind: wire.FeatureOff, State: wire.Contained,
		Tenant: tenant, Feature: feature, Summary: fmt.Sprintf("%s was switched off for %s: %s", feature, scope, reason),
		Started: at, Updated: at, Evidence: []wire.Evidence{{Time: at, Node: node, Detail: detail}},
	}
}

func resolve(incident *wire.Incident, at time.Time) {
	incident.Revision++
	incident.State, incident.Updated, incident.Ended = wire.Resolved, at, at
	incident.Evidence = append(incident.Evidence, wire.Evidence{Time: at, Node: incident.Node, Detail: "it was switched on again"})
}
