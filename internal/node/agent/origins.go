package agent

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/bulkhead/bulkhead/internal/edge/origin"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// originsRoom bounds the JSON of an answer about origins, below what control takes.
const originsRoom = 60 << 10

// originHealth is the node's view of a tenant's origins. It has none of another life's.
func (a *agent) originHealth(name string, life uint64) any {
	tenant := a.prober.describe(name).tenant
	if tenant == nil {
		return wire.OriginList{}
	}
	return fitOrigins(tenant.OriginHealth(life, origin.Evidence{Probing: a.prober.probing, News: a.census.Origins}))
}

// fitOrigins leaves out the healthiest of a list that is too long.
func fitOrigins(items []wire.OriginHealth) wire.OriginList {
	worstFirst := slices.Clone(items)
	slices.SortStableFunc(worstFirst, func(a, b wire.OriginHealth) int { return cmp.Compare(a.Nodes[0].State.Rank(), b.Nodes[0].State.Rank()) })
	size := 0
	for i, item := range worstFirst {
		text, _ := json.Marshal(item) // fails only for a year past 9999
		if size += len(text) + 1; size > originsRoom {
			return wire.OriginList{Items: worstFirst[:i], Partial: true}
		}
	}
	return wire.OriginList{Items: items}
}

// probing returns the probe with a key, if it is running.
func (p *prober) probing(key uint64) origin.Probing {
	found, _ := p.found.Load(key)
	probing, _ := found.(origin.Probing)
	return probing
}
