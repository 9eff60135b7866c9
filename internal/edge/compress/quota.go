package compress

import "sync"

// How many responses a worker compresses at once. The rest go as they are.
const (
	// maxForTenant is for one tenant, which has forKeeping more for bodies that are to be
	// kept, since each of those spares all later requests an encoder.
	maxForTenant, forKeeping = 32, 8
	// Past crowded, only a tenant with fewer than assured gets another, up to maxForWorker.
	crowded, assured, maxForWorker = 48, 2, 96
)

// Quota shares a worker's encoders between tenants. The zero Quota is ready.
type Quota struct {
	mu    sync.Mutex
	total int
	held  map[string]int
}

func (q *Quota) take(tenant string, keeping bool) bool {
	most := maxForTenant
	if keeping {
		most += forKeeping
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if own := q.held[tenant]; own >= most || q.total >= maxForWorker || q.total >= crowded && own >= assured {
		return false
	}
	if q.held == nil {
		q.held = map[string]int{}
	}
	q.total++
	q.held[tenant]++
	return true
}

func (q *Quota) give(tenant string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.total--
	if q.held[tenant]--; q.held[tenant] == 0 {
		delete(q.held, tenant)
	}
}
