package edge

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/examine"
	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// This file moves connections to where they are better served, always between two
// requests. A plain one goes back to ingress. One with TLS cannot, so its client is
// told to open another.

const (
	// settleFor is how long a connection stays on a worker that was troubled when it
	// came: ingress knew of the trouble, and saw nothing better.
	settleFor = 2 * time.Second
	// One connection may leave a troubled worker every moveEvery, after a burst of moveBurst.
	moveBurst = 256
	// heavyFor is how long the heaviest tenant of an examination counts as no bystander.
	heavyFor = 5 * time.Second
	// relayAgain is how many more times a relay is tried that no worker has read.
	relayAgain = 2
)

// Seating is what a worker's Directory knows of the other seats. With a Directory that
// lacks it, connections leave only for tenants that it does not find.
type Seating interface {
	// Seats returns the tenant that has host and where it is served now, or nothing. It
	// neither waits nor loads.
	Seats(host []byte) (tenant string, seats []int)
	// Bounce precedes the return of a connection that ingress has only just brought. It
	// waits where that keeps happening, and reports false once it is hopeless.
	Bounce(peer message.Peer) bool
}

// leaver is a Responder that can ask its client to use another connection, once the
// requests already sent on this one have been answered.
type leaver interface{ Leave() }

var errNoSeat = message.Refusal(message.Overloaded, "no worker of this site could be reached")

// departures is a Server's part of steering.
type departures struct {
	// repaid is the Time by which the departures so far will have been earned.
	repaid atomic.Int64
}

// course is a session's.
type course struct {
	// stayUntil is the Time before which trouble does not move the connection.
	stayUntil board.Time
	// settled says that Keeps has kept a request, and stranded that it has kept one
	// which can be neither served nor passed on.
	settled, stranded bool
}

func (s *Server) newCourse() (c course) {
	if until := board.Time(s.Self.Advice.TroubledUntil.Load()); until != 0 && until > board.Now() {
		c.stayUntil = board.Now() + board.Time(settleFor)
	}
	return c
}

// rulings returns the version of the guard's rulings.
func (s *Server) rulings() uint32 {
	if s.Board == nil {
		return 0
	}
	return s.Board.Rulings.Version()
}

func (s *Server) seats(host []byte) (tenant string, seats []int) {
	if seating, ok := s.Directory.(Seating); ok {
		return seating.Seats(host)
	}
	return "", nil
}

// unseated reports whether host is known to be served by other seats alone.
func (s *Server) unseated(host []byte) bool {
	_, seats := s.seats(host)
	return len(seats) > 0 && !slices.Contains(seats, s.Seat)
}

// leaves reports whether a plain connection is to go back to ingress with the request
// that it has brought for nextHost. here says that this worker could answer it.
func (s *session) leaves(here bool) bool {
	switch seating, ok := s.server.Directory.(Seating); {
	case here:
		// Each worker serves it once at least, so it gets on even if ingress sees otherwise.
		leaves := s.settled && s.flees(s.nextHost)
		s.settled, s.stranded = true, false
		return leaves
	case ok && !s.settled:
		s.stranded = !seating.Bounce(s.peer)
	}
	return !s.stranded
}

// steer makes a request its tenant's work, and asks a TLS connection to leave after
// it, if that is better off elsewhere. It readies one that is to be relayed.
func (c *call) steer() {
	if c.tenant != nil {
		c.attribute(c.tenant.label(false))
	} else if tenant, _ := c.server.seats(c.host); tenant != "" {
		c.attribute(examine.NewLabel(tenant, false))
	} else {
		c.attribute(nil)
	}
	if c.tenant == nil {
		c.vouch()
	}
	if c.serverName != "" && (c.misplaced(c.tenant == nil) || c.flees(c.host)) {
		c.leave()
	}
}

// misplaced reports whether a TLS connection is on a worker that its server name has
// left, or depends on a cell for a tenant that is not the cell's.
func (c *call) misplaced(relayed bool) bool {
	if c.serverName == string(c.host) {
		return relayed
	}
	s := c.server
	return relayed && s.Board != nil && s.Seat >= len(s.Board.Workers) || s.unseated(c.name)
}

func (c *call) leave() {
	if client, ok := c.client.to.(leaver); ok {
		client.Leave()
	}
}

// flees reports whether the connection is to leave a troubled worker, for another seat
// of host's tenant. The tenant that is the trouble stays, or it would take that along.
func (s *session) flees(host []byte) bool {
	server := s.server
	until := board.Time(server.Self.Advice.TroubledUntil.Load())
	if until == 0 || int64(until) <= server.Self.Beat.Load() { // long over, as seen without the clock
		return false
	}
	now := board.Now()
	if now >= until || now < s.stayUntil {
		return false
	}
	tenant, seats := server.seats(host)
	return slices.ContainsFunc(seats, func(seat int) bool { return seat != server.Seat && sound(server.Board.Seats[seat], now) }) &&
		tenant != server.Examiner.Heaviest(now-board.Time(heavyFor)) && server.mayDepart(now)
}

// sound reports whether a seat is one that ingress would choose.
func sound(seat *board.Worker, now board.Time) bool {
	return seat.State() == board.Running && !seat.Ignoring(now) && board.Time(seat.Advice.TroubledUntil.Load()) <= now
}

func (d *departures) mayDepart(now board.Time) bool {
	repaid := d.repaid.Load()
	next := max(board.Time(repaid), now) + board.Time(moveEvery)
	return next.Sub(now) <= moveBurst*moveEvery && d.repaid.CompareAndSwap(repaid, int64(next))
}

// follow is run, for a request that gets to its tenant even if that moves meanwhile,
// or a worker dies with the request unread.
func (c *call) follow() *message.Failure {
	if c.stranded {
		return errNoSeat
	}
	failure := c.run()
	if failure == errUnseated {
		if c.serverName != "" && c.misplaced(true) {
			c.leave()
		}
		c.vouch()
		failure = c.relay()
	}
	for again := 0; again < relayAgain && failure != nil && c.unread(failure); again++ {
		failure = c.relay()
	}
	return failure
}

// unread reports whether a relay has failed before any worker began its request. A
// socket pair is reset only if it closes with input left, and with no body, that is the head.
func (c *call) unread(failure *message.Failure) bool {
	return c.client.passedOn && c.client.status == 0 && c.request.Body == nil &&
		failure.Cause == message.ConnectionTerminated && errors.Is(failure, unix.ECONNRESET)
}
