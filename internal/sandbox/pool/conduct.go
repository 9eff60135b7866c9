package pool

import "time"

const (
	// What a run takes beyond lightRun is strain, so no rate of light runs is any.
	lightRun = time.Millisecond
	// Strain drains at one part in strainShare of a core. Past maxStrain it demotes.
	strainShare = 10
	maxStrain   = 250 * time.Millisecond
	// probation is how long an offence counts towards a second, and how long a demotion lasts.
	probation = 10 * time.Second
	// An owner may cost startBurst sandboxes at once, and then one every startEvery.
	startBurst = 20
	startEvery = 100 * time.Millisecond
)

// conduct is an owner's record, which decides how far it yields to others. The zero conduct is clean.
type conduct struct {
	// drained is when its strain will be gone.
	drained time.Time
	// It has offended lately until watched, and its sandboxes have the lowest priority until pardoned.
	watched, pardoned time.Time
	// nextStart is the earliest time at which it gets another sandbox.
	nextStart time.Time
}

// work notes a run's processor time.
func (c *conduct) work(used time.Duration, now time.Time) {
	if used <= lightRun {
		return
	}
	const limit = maxStrain * strainShare
	backlog := max(c.drained.Sub(now), 0) + (used-lightRun)*strainShare
	if c.drained = now.Add(min(backlog, limit)); backlog > limit {
		c.pardoned = now.Add(probation)
	}
}

// offend notes a run that ran out of time, memory or stack, or brought its sandbox down.
func (c *conduct) offend(now time.Time) {
	if c.suspect(now) {
		c.pardoned = now.Add(probation)
	}
	c.watched = now.Add(probation)
}

// waste notes a sandbox that has to be replaced on the owner's account.
func (c *conduct) waste(now time.Time) {
	if earliest := now.Add(-startBurst * startEvery); c.nextStart.Before(earliest) {
		c.nextStart = earliest
	}
	c.nextStart = c.nextStart.Add(startEvery)
}

func (c *conduct) demoted(now time.Time) bool  { return now.Before(c.pardoned) }
func (c *conduct) offended(now time.Time) bool { return now.Before(c.watched) }
func (c *conduct) suspect(now time.Time) bool  { return c.offended(now) || c.demoted(now) }

// clean reports whether forgetting the record would change nothing.
func (c *conduct) clean(now time.Time) bool {
	return !c.suspect(now) && !now.Before(c.drained) && now.Sub(c.nextStart) >= startBurst*startEvery
}
