package policy

import "time"

const (
	// steadyFor is how many seconds the ordinary fleet must be well before it takes critical tenants back.
	steadyFor = 3
	// failBackPace is the most that a fleet which still lacks nodes takes back in a second.
	failBackPace = 0.2
)

// failover moves critical tenants to the standby fleet and back.
type failover struct {
	share float64
	// shaken is when the ordinary fleet last had no node, or lost one during a failover.
	shaken   time.Time
	capacity float64
}

// step returns the share of critical tenants' answers that the standby fleet has.
func (f *failover) step(t tick, ordinary, standby *realm) float64 {
	var capacity, room, waiting float64
	complete, ready := true, false
	for _, s := range ordinary.sites {
		capacity, room, complete = capacity+s.capacity, room+s.room(target), complete && s.complete
	}
	for _, s := range standby.sites {
		waiting, ready = waiting+s.work, ready || s.live() || capacity == 0 && s.healthy > 0
	}
	switch {
	case !ready:
		f.share = 0
	case capacity == 0:
		f.share, f.shaken = 1, t.now
	case capacity < f.capacity:
		f.shaken = t.now
	case f.share == 0 || t.since(f.shaken) < steadyFor:
	case complete:
		f.share = 0
	default:
		// What is sent back shows only after the TTL, so the room is given out over two.
		pace := failBackPace
		if waiting > room {
			pace = min(pace, f.share*room/waiting/(2*t.ttl))
		}
		f.share = max(f.share-pace*t.elapsed, 0)
	}
	f.capacity = capacity
	return f.share
}
