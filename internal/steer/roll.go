package steer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// unlistedGrace is how long a node that control does not list is kept after it last answered.
const unlistedGrace = time.Minute

// roll is the fleet in service: control's, with the nodes that it has lost. A control that was
// rebuilt or restored knows too few, and is no proof that the others are gone.
type roll struct {
	fleet *wire.Fleet
	// listed is control's own, or nil if it has not been heard.
	listed *wire.Fleet
	// unlisted has the nodes that are kept, and when each was last thought alive, which prune brings up to date.
	unlisted map[string]*time.Time
}

// merge returns the roll that follows from a new word of control's.
func (r roll) merge(listed *wire.Fleet, now time.Time) roll {
	listed = withFormerCritical(r.fleet, listed, now)
	unlisted := map[string]*time.Time{}
	if r.fleet != nil {
		for _, node := range r.fleet.Nodes {
			unlisted[node.Name] = cmp.Or(r.unlisted[node.Name], new(now))
		}
	}
	for _, node := range listed.Nodes {
		delete(unlisted, node.Name)
	}
	return r.with(listed, unlisted)
}

// prune lets go of unlisted nodes that have been dead for the grace, or have given up their addresses.
// It does so only while an ordinary node that stays is healthy, so neither the last nodes go, nor
// any because this server is cut off. Dead is in order.
func (r roll) prune(dead []string, now time.Time) (_ roll, changed bool) {
	if len(r.unlisted) == 0 {
		return r, false
	}
	staying, served := maps.Clone(r.unlisted), false
	for _, name := range r.listed.Unaddressed {
		delete(staying, name)
	}
	for _, node := range r.fleet.Nodes {
		_, isDead := slices.BinarySearch(dead, node.Name)
		alive := staying[node.Name]
		served = served || !isDead && node.Standby == 0 && (alive != nil || r.unlisted[node.Name] == nil)
		if alive != nil && !isDead {
			*alive = now
		} else if alive != nil && now.Sub(*alive) >= unlistedGrace {
			delete(staying, node.Name)
		}
	}
	if !served || len(staying) == len(r.unlisted) {
		return r, false
	}
	return r.with(r.listed, staying), true
}

// with returns the roll of control's fleet and those of this one's nodes that are named in unlisted.
func (r roll) with(listed *wire.Fleet, unlisted map[string]*time.Time) roll {
	if len(unlisted) == 0 {
		return roll{fleet: listed, listed: listed}
	}
	fleet, standby := *listed, false
	fleet.Tag, fleet.Nodes = fmt.Sprintf("%s+%d", listed.Tag, len(unlisted)), slices.Clone(listed.Nodes)
	for _, node := range r.fleet.Nodes {
		if unlisted[node.Name] != nil {
			fleet.Nodes, standby = append(fleet.Nodes, node), standby || node.Standby > 0
		}
	}
	slices.SortFunc(fleet.Nodes, func(a, b wire.FleetNode) int { return cmp.Compare(a.Name, b.Name) })
	// Nodes that have not met this control still seal with the old key, and serve the old tenants.
	if len(listed.Nodes) == 0 && len(r.fleet.Key) > 0 {
		fleet.Key = r.fleet.Key
	}
	if standby && !slices.ContainsFunc(listed.Nodes, func(n wire.FleetNode) bool { return n.Standby > 0 }) && len(listed.Critical) == 0 {
		fleet.Critical = r.fleet.Critical
	}
	return roll{fleet: &fleet, listed: listed, unlisted: unlisted}
}
