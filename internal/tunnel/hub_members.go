package tunnel

import (
	"cmp"
	"errors"
	"slices"
	"time"
)

func (h *Hub) members() (all []*member) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, t := range h.tunnels {
		all = append(all, t.members...)
	}
	return all
}

var errTokenEnded = errors.New("its token was revoked, or has expired")

// Review asks the Authority about each connector again, and cuts off those that it refuses.
func (h *Hub) Review() {
	for _, m := range h.members() {
		h.review(m)
	}
}

func (h *Hub) review(m *member) {
	if name, err := h.options.Authority(m.token); err != nil || name != m.name {
		h.retire(m)
		m.end(errTokenEnded)
	}
}

// Dismiss tells connectors to dial again, and admits no more. Open still uses those it has.
func (h *Hub) Dismiss() {
	for _, m := range h.shut() {
		go m.leave()
	}
}

// Close cuts off every connector, and admits no more.
func (h *Hub) Close() {
	for _, m := range h.shut() {
		m.end(refusedLeaving)
	}
}

func (h *Hub) shut() []*member {
	h.mu.Lock()
	h.dismissed = true
	h.mu.Unlock()
	return h.members()
}

// Connector is one that a hub has.
type Connector struct {
	Name    Name
	Address string
	Since   time.Time
	Streams int
	// OriginDown says that it could not reach its origin when it last tried, and Leaving that it is stopping.
	OriginDown, Leaving bool
}

// List returns the connectors, in order of tenant, tunnel and age.
func (h *Hub) List() (list []Connector) {
	h.mu.Lock()
	for _, t := range h.tunnels {
		for _, m := range t.members {
			list = append(list, Connector{m.name, m.address, m.since, m.load, m.down, m.leaving})
		}
	}
	h.mu.Unlock()
	slices.SortFunc(list, func(a, b Connector) int {
		return cmp.Or(cmp.Compare(a.Name.Tenant, b.Name.Tenant), cmp.Compare(a.Name.Tunnel, b.Name.Tunnel), a.Since.Compare(b.Since))
	})
	return list
}
