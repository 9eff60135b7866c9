package ingress

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// verdictWithin is how long after a worker's last sign of life a supervisor that
// is acting has replaced it, and its guard has spoken.
const verdictWithin = 1500 * time.Millisecond

// forwarding decides which connections another node is to serve.
type forwarding struct {
	// link is the index of the link's channel.
	link        int
	linkProcess *board.Process
	peers       *board.Follower[[]wire.Peer]
	// lastWork is by seat, for those that have been unusable.
	lastWork map[int]lastWork
	// unsupervised was true or false at supervisorSeen.
	unsupervised   bool
	supervisorSeen board.Time
}

// lastWork is whose work a worker was doing when it stopped, after its beat.
type lastWork struct {
	tenant string
	beat   board.Time
}

// forwards reports whether an offer belongs with the link.
func (in *ingress) forwards(o *offer, seats []int) bool {
	if !in.channels[in.link].open || o.note.Peer.Forwarded || o.place.Ruling.Confined() {
		return false
	}
	waited := in.now.Sub(o.since)
	return !slices.ContainsFunc(seats, func(seat int) bool { return in.worthWaiting(seat, waited) }) &&
		in.linkUsable() && !in.awaitsVerdict(o.place.Tenant, seats)
}

// worthWaiting reports whether a connection that has waited so long should still count on a seat.
func (in *ingress) worthWaiting(seat int, waited time.Duration) bool {
	w := in.Board.Seats[seat]
	switch {
	case w.Usable(in.now):
		return waited < board.UnusableAfter || !w.Ignoring(in.now)
	case in.starting(seat):
		return waited < startWithin
	}
	return w.State() == board.Starting && waited < board.UnusableAfter && !w.Ignoring(in.now)
}

func (in *ingress) linkUsable() bool {
	if in.linkProcess.State() != board.Running || in.now.Sub(board.Time(in.linkProcess.Alive.Load())) > board.SilentAfter {
		return false
	}
	peers, _ := in.peers.Latest()
	return slices.ContainsFunc(*peers, func(p wire.Peer) bool { return p.Usable })
}

// awaitsVerdict reports whether a tenant may be what stopped its own seats, and the
// guard is about to say. It would do the same to another node.
func (in *ingress) awaitsVerdict(tenant string, seats []int) bool {
	return slices.ContainsFunc(seats, func(seat int) bool {
		beat := board.Time(in.Board.Seats[seat].Beat.Load())
		return in.now.Sub(beat) < verdictWithin && in.stoppedIn(seat, beat) == tenant
	}) && in.supervised()
}

// stoppedIn returns the tenant of a stopped worker's latest work, if it had any.
// Work that may only have been waiting comes second.
func (in *ingress) stoppedIn(seat int, beat board.Time) string {
	if known, ok := in.lastWork[seat]; ok && known.beat == beat {
		return known.tenant
	}
	latest := board.Work{Phase: board.Forwarding}
	for _, work := range in.Board.Seats[seat].Crumbs.InFlight() {
		waits, latestWaits := work.Phase.Waits(), latest.Phase.Waits()
		if waits == latestWaits && work.Start > latest.Start || latestWaits && !waits {
			latest = work
		}
	}
	in.lastWork[seat] = lastWork{tenant: latest.Tenant, beat: beat}
	return latest.Tenant
}

// supervised reports whether the supervisor is there, and is not stopped.
func (in *ingress) supervised() bool {
	if in.now.Sub(in.supervisorSeen) >= slowTick {
		stat, _ := os.ReadFile("/proc/" + strconv.Itoa(in.SupervisorPID) + "/stat")
		state := bytes.ToUpper(stat[bytes.LastIndexByte(stat, ')')+1:])
		in.supervisorSeen, in.unsupervised = in.now, os.Getppid() != in.SupervisorPID || bytes.HasPrefix(state, []byte(" T"))
	}
	return !in.unsupervised
}
