package hub

import (
	"sync"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/tunnel"
)

// Limits of a hub. A stream or a connector holds one descriptor. Package tunnel bounds each tenant's buffers.
const maxStreams, maxConnectors = 32_768, 8192

func descriptors() int {
	limit := unix.Rlimit{Cur: 1024}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	return int(min(limit.Cur, 1<<20))
}

// divide leaves an eighth of the descriptors for the desk.
func (h *hub) divide(descriptors int) {
	h.streams.capacity, h.streams.most = min(descriptors/2, maxStreams), tunnel.MaxStreamsPerTenant
	h.connectors.capacity, h.connectors.most = min(descriptors/4, maxConnectors), tunnel.MaxConnectorsPerTenant
	h.door.capacity = min(descriptors/8, maxWaiting)
}

// shares divides a number of places among tenants. None may hold more than are still free, so
// however many are greedy, one that needs little finds room.
type shares struct {
	capacity, most int

	mu    sync.Mutex
	held  map[string]int
	taken int
}

// take reports whether the tenant has been given a place, which it must give back.
func (s *shares) take(tenant string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held[tenant] >= min(s.most, s.capacity-s.taken) {
		return false
	}
	if s.held == nil {
		s.held = map[string]int{}
	}
	s.held[tenant]++
	s.taken++
	return true
}

func (s *shares) give(tenant string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held[tenant]--; s.held[tenant] == 0 {
		delete(s.held, tenant)
	}
	s.taken--
}

func (s *shares) total() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.taken
}
