package board

import "sync/atomic"

const (
	// MaxFeatures bounds the features that have breakers.
	MaxFeatures = 8
	// BreakerSlots is how many tenants' circuits each feature has room for.
	BreakerSlots = 512
)

// Breakers holds the features that are switched off. Package breaker has the rules.
type Breakers struct {
	// Gates has, by feature, zero while all its circuits are closed, and otherwise the
	// Time at which to look whether they are.
	Gates [MaxFeatures]atomic.Int64
	// Used has a bit for each feature that has ever opened a circuit.
	Used     atomic.Uint64
	Features [MaxFeatures]Circuits
}

// Circuits are one feature's.
type Circuits struct {
	Node Circuit
	// Keys has a hash of each slot's tenant, or zero.
	Keys    [BreakerSlots]atomic.Uint64
	Tenants [BreakerSlots]Circuit
}

// Circuit is a feature's switch for one tenant, or for the node.
type Circuit struct {
	// State is all that decides what runs. Zero is closed.
	State atomic.Uint64
	// Failures counts those since the Time Since.
	Failures, Since atomic.Int64
	// Outages are the latest and the one before. They are only for reports.
	Outages [2]Outage
	tenant  sharedName
	reason  [2]sharedName
}

// Outage is when a circuit opened and closed, in Unix nanoseconds, or zero.
type Outage struct{ Began, Ended atomic.Int64 }

// Describe records a circuit's tenant, and the start of why it opens.
func (c *Circuit) Describe(tenant *Name, reason string) {
	c.tenant.store(tenant)
	for i := range c.reason {
		part := NewName(reason)
		c.reason[i].store(&part)
		reason = reason[min(len(reason), 8*len(part)):]
	}
}

// Description returns what Describe recorded.
func (c *Circuit) Description() (tenant, reason string) {
	return c.tenant.load().String(), c.reason[0].load().String() + c.reason[1].load().String()
}
