package steer

import (
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// withFormerCritical returns listed with the critical tenants that only an earlier store of
// control's has told of. Standby nodes keep those, and a new store takes a whole delay to list
// them again, so failover would be lost meanwhile. They get no share while all is well.
func withFormerCritical(last, listed *wire.Fleet, now time.Time) *wire.Fleet {
	if last == nil {
		return listed
	}
	byName := func(a, b wire.CriticalTenant) int { return strings.Compare(a.Name, b.Name) }
	var former []wire.CriticalTenant
	for _, t := range last.Critical {
		if t.KeptUntil == 0 && last.Store != listed.Store {
			t.KeptUntil, t.Whole = now.Add(wire.MaxStandby).Unix(), false
		}
		if t.KeptUntil <= now.Unix() {
			continue
		}
		if _, known := slices.BinarySearchFunc(listed.Critical, t, byName); !known {
			former = append(former, t)
		}
	}
	if len(former) == 0 {
		return listed
	}
	fleet := *listed
	fleet.Critical = slices.Concat(former, listed.Critical)
	slices.SortFunc(fleet.Critical, byName)
	return &fleet
}
