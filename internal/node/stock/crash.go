package stock

import (
	"fmt"
	"slices"
	"time"
)

// crash is a worker's or a cell's crash or hang.
type crash struct {
	// tenant is the one whose work was running, if any was.
	tenant string
	age    time.Duration
	// opening says that the version was being opened or compiled, and settled that the
	// guard or the shield has found whom to blame.
	opening, inCell, settled bool
}

const (
	// blameWait is how long the guard and the shield have to explain a crash that names no tenant.
	blameWait = 2 * time.Second
	// A crash that may be the version's holds its stage for crashHold.
	crashHold = 3 * time.Second
)

// judgeCrashes takes the crashes of processes that had the version, and all those of the
// minutes before its commit. lone says that the node has one tenant. It returns why the
// version fails, or else whether it may yet.
func judgeCrashes(since, before []crash, lone bool) (reason string, doubt bool) {
	usual := func(tenant string) bool {
		return slices.ContainsFunc(before, func(c crash) bool { return c.tenant == tenant })
	}
	var named, worst, opening, nameless int
	byTenant := map[string]int{}
	for _, c := range since {
		switch {
		case usual(c.tenant) && !c.opening, c.tenant == "" && (c.inCell || c.settled && !c.opening):
			continue
		case c.tenant != "":
			named++
			byTenant[c.tenant]++
			worst = max(worst, byTenant[c.tenant])
		case c.opening:
			opening++
		case c.age >= blameWait:
			nameless++
		}
		// A tenant's further crashes, or those in its cell, hold nothing.
		doubt = doubt || c.age < crashHold && !c.inCell && byTenant[c.tenant] < 2
	}
	switch {
	case opening >= 2:
		return fmt.Sprintf("%d workers crashed while they were loading it", opening), true
	case named-worst >= 2:
		return fmt.Sprintf("workers crashed %d times with it, on requests of %d tenants", named, len(byTenant)), true
	case lone && named >= 2:
		return fmt.Sprintf("workers crashed %d times with it, on requests of the node's only tenant", named), true
	case nameless >= 3:
		return fmt.Sprintf("workers crashed %d times with it, and no tenant explains that", nameless), true
	}
	return "", doubt
}
