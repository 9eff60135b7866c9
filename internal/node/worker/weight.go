package worker

import "github.com/bulkhead/bulkhead/internal/edge/meter"

const (
	// A worker forgets the tenants it has used least lately once those it holds
	// weigh loadedLimit. A tenant weighs its image, what is built from it, and tenantOverhead.
	loadedLimit    = 128 << 20
	tenantOverhead = 8 << 10
)

// weight leaves room for others beside the largest tenant, which so never evicts itself.
func (e *entry) weight() int { return min(len(e.data)+e.built, loadedLimit/2) + tenantOverhead }

// memory is the most that a tenant takes, with what is parsed from its image.
func (e *entry) memory() int { return 2*len(e.data) + e.built + tenantOverhead }

// reweigh counts what a tenant has built since it was loaded, and makes room for that.
func (d *directory) reweigh(name string) {
	d.mu.Lock()
	if e, loaded := d.loaded.Peek(name); loaded {
		d.unweigh(e)
		d.weigh(e)
	}
	gone := d.trim(nil)
	d.mu.Unlock()
	release(gone)
}

// weigh, unweigh and trim need the lock.
func (d *directory) weigh(e *entry) {
	if e.tenant != nil {
		e.built = e.tenant.Built()
	}
	d.weight += e.weight()
	meter.Hold(e.memory())
}

func (d *directory) unweigh(e *entry) {
	d.weight -= e.weight()
	meter.Free(e.memory())
}

// trim forgets tenants until the rest fit, and appends them to gone.
func (d *directory) trim(gone []*entry) []*entry {
	for d.weight > loadedLimit && d.loaded.Len() > len(d.loading) {
		if oldest, e, _ := d.loaded.GetOldest(); d.loading[oldest] != nil {
			d.loaded.Get(oldest)
		} else {
			d.loaded.Remove(oldest)
			gone = append(gone, e)
		}
	}
	if !d.self.Succeeded() {
		d.self.Tenants.Store(int64(d.loaded.Len()))
	}
	return gone
}

func release(gone []*entry) {
	for _, e := range gone {
		if e.failure == nil {
			e.tenant.Release()
			e.tenant.Pulse.End()
		}
	}
}
