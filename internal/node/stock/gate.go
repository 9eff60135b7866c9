package stock

import (
	"fmt"
	"math/bits"
	"time"
)

// This file and crash.go are the gates' policy, and are pure.

// tally is what one tenant's requests show of a version on probation.
type tally struct {
	// passable requests would have passed under the previous version, and harmed are those of them that did not pass.
	passable, harmed uint64
	// These are sets of board.ClientBit: the tenant's clients before and since the commit, and those that were harmed.
	clients, victims uint64
	// shutOut says that the version stops even the plainest request of one of those.
	shutOut bool
}

const (
	// leastHarmed requests must have been harmed, the first of them hearing ago, so that
	// other tenants have had their say. Where some that were busy before the commit have
	// been silent since, the word of a single tenant waits for longHearing.
	leastHarmed          = 5
	hearing, longHearing = 500 * time.Millisecond, 5 * time.Second
	// Fewer than severalClients may be an operator who is trying what the version is meant to
	// stop, so their word counts only if it shuts them out. Otherwise it takes leastTried requests.
	severalClients, leastTried = 3, 20
	// From manyClients on, one tenant's clients are a crowd.
	manyClients = 8
)

// hit reports whether a tenth of a tenant's requests and of its clients were harmed.
func (t tally) hit() bool {
	return t.harmed > 0 && 10*t.harmed >= t.passable && 10*count(t.victims) >= count(t.clients|t.victims)
}

func count(clients uint64) int { return bits.OnesCount64(clients) }

// judgeBlocks takes the tallies of the tenants that use a kind. It returns why the version
// fails, or else whether it may yet. doubted is how long that has been so.
func judgeBlocks(tallies []tally, doubted time.Duration) (reason string, doubt bool) {
	var sum tally
	var all uint64
	voters, hit, silent := 0, 0, 0
	for _, t := range tallies {
		if all |= t.clients | t.victims; t.passable == 0 {
			silent++
			continue
		}
		if voters++; t.hit() {
			hit++
			sum = tally{sum.passable + t.passable, sum.harmed + t.harmed, sum.clients | t.clients | t.victims, sum.victims | t.victims, sum.shutOut || t.shutOut}
		}
	}
	victims, wait := count(sum.victims), hearing
	switch {
	case hit == 0, victims < severalClients && !sum.shutOut:
		return "", false
	case voters > 1:
		// One client that goes from tenant to tenant is a scanner.
		if hit < 2 || 3*hit < voters || victims < severalClients && 2*victims <= count(all) {
			return "", false
		}
	case 2*victims <= count(sum.clients), 4*sum.harmed < sum.passable, victims < manyClients && 4*sum.harmed < 3*sum.passable:
		return "", false
	case silent > 0:
		wait = longHearing
	}
	if sum.harmed < leastHarmed || sum.harmed < leastTried && !sum.shutOut || doubted < wait {
		return "", true
	}
	whose := "the only tenant that has used it here"
	if voters > 1 {
		whose = fmt.Sprintf("%d of the %d tenants that have used it here", hit, voters)
	}
	return fmt.Sprintf("the block rate jumped: it stopped %d of %d requests that the previous version lets through, for %s", sum.harmed, sum.passable, whose), true
}
