package board

import "sync/atomic"

// MaxSandboxes is how many sandboxes the board can show. Any more run unlisted.
const MaxSandboxes = 16384

// Sandboxes is what the pools of workers, cells and the link show of themselves.
type Sandboxes struct {
	// Wanted says that the node has met a tenant with actions.
	Wanted atomic.Bool
	// Starts counts processes, and Endings those that have ended, by pool.Ending.
	Starts  atomic.Uint64
	Endings [32]atomic.Uint64
	// Runs counts jobs by sandbox.Cause. Of those, a peer ran OnPeers. ForPeers counts the
	// link's, which are in neither.
	Runs              [32]atomic.Uint64
	OnPeers, ForPeers atomic.Uint64
	// Nanoseconds is the processor time of the jobs that ran here.
	Nanoseconds atomic.Uint64
	// Defences has the latest that a sandbox has reported. Whoever changes their
	// checksum, DefencesSum, writes them.
	DefencesSum atomic.Uint32
	Defences    Letter
	// used counts the places that have ever been claimed, which come first.
	used   atomic.Int32
	places [MaxSandboxes]SandboxPlace
}

// SandboxPlace shows one sandbox. Only the process that has claimed it writes it.
type SandboxPlace struct {
	// parent is zero where the place is free, and pid until it has been filled in.
	parent, pid, seat atomic.Int32
	restarts, flags   atomic.Uint32
	tenant            sharedName
}

// The flags of a SandboxPlace. Its tenant is written before it is owned, and only then.
const (
	sandboxReady = 1 << iota
	sandboxOwned
	sandboxLowered
)

// NoSeat is the seat of a sandbox's parent that is not a worker or a cell.
const NoSeat = -1

// Sandbox is a reading of a SandboxPlace.
type Sandbox struct {
	Index, PID, Parent, Seat int
	// Restarts counts the earlier sandboxes in this place that came to grief.
	Restarts       int
	Ready, Lowered bool
	// Tenant is empty for a blank.
	Tenant string
}

// Claim shows a child of the calling process in the first free place. It returns nil if there is none.
func (s *Sandboxes) Claim(pid, seat int) *SandboxPlace {
	for i := range int32(MaxSandboxes) {
		place := &s.places[i]
		if place.parent.Load() != 0 || !place.parent.CompareAndSwap(0, ownPID) {
			continue
		}
		for used := s.used.Load(); used <= i && !s.used.CompareAndSwap(used, i+1); {
			used = s.used.Load()
		}
		place.flags.Store(0)
		place.seat.Store(int32(seat))
		place.pid.Store(int32(pid))
		return place
	}
	return nil
}

// Show says that the sandbox is ready, and whose it is. That never changes once it is someone's.
func (p *SandboxPlace) Show(tenant string, lowered bool) {
	flags := uint32(sandboxReady)
	if tenant != "" {
		p.tenant.store(new(NewName(tenant)))
		flags |= sandboxOwned
	}
	if lowered {
		flags |= sandboxLowered
	}
	p.flags.Store(flags)
}

// Free gives the place up. planned says that its sandbox was well.
func (p *SandboxPlace) Free(planned bool) {
	if !planned {
		p.restarts.Add(1)
	}
	p.pid.Store(0)
	p.parent.Store(0)
}

// Vacate frees the places of a process that has ended, and has taken its sandboxes with it.
func (s *Sandboxes) Vacate(parent int) {
	for i := range s.used.Load() {
		if place := &s.places[i]; int(place.parent.Load()) == parent {
			place.Free(false)
		}
	}
}

// All returns the sandboxes in the order of their places.
func (s *Sandboxes) All() (all []Sandbox) {
	for i := range int(s.used.Load()) {
		p := &s.places[i]
		pid, flags := p.pid.Load(), p.flags.Load()
		found := Sandbox{
			Index: i, PID: int(pid), Parent: int(p.parent.Load()), Seat: int(p.seat.Load()), Restarts: int(p.restarts.Load()),
			Ready: flags&sandboxReady != 0, Lowered: flags&sandboxLowered != 0,
		}
		if flags&sandboxOwned != 0 {
			found.Tenant = p.tenant.load().String()
		}
		if pid != 0 && p.pid.Load() == pid {
			all = append(all, found)
		}
	}
	return all
}
