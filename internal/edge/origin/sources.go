package origin

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/edge/sock"
)

// starveFor is how long a target for which no source had a port is not tried again. The
// kernel searches all of an address's ports before it says so.
const starveFor = 100 * time.Millisecond

// ErrNoPort is wrapped by a failure to connect that says nothing of the origin.
var ErrNoPort = errors.New("no source address has a free port; add some with --egress-ip")

// reach is the kind of address that a source can connect to: its own.
type reach struct{ ipv4, loopback bool }

func reachOf(address netip.Addr) reach { return reach{address.Is4(), address.IsLoopback()} }

// Sources are the addresses that connections to origins come from. Where there is none
// of a target's reach, or Sources is nil, the kernel chooses.
type Sources struct {
	byReach map[reach][]netip.Addr
	turn    atomic.Uint32
	starved atomic.Pointer[starvation]
}

type starvation struct {
	target netip.AddrPort
	since  time.Time
}

// NewSources takes every address of the ranges, which must be small.
func NewSources(ranges []netip.Prefix) *Sources {
	if len(ranges) == 0 {
		return nil
	}
	s := &Sources{byReach: map[reach][]netip.Addr{}}
	for _, address := range addressesIn(ranges) {
		s.byReach[reachOf(address)] = append(s.byReach[reachOf(address)], address)
	}
	s.turn.Store(rand.Uint32()) // or every process would begin with the first
	return s
}

// CheckSources returns an error for the first address of the ranges that this machine cannot connect from.
func CheckSources(ranges []netip.Prefix) error {
	for _, address := range addressesIn(ranges) {
		if err := sock.CheckSource(address); err != nil {
			return fmt.Errorf("this machine cannot connect from %s (%w)", address, err)
		}
	}
	return nil
}

func addressesIn(ranges []netip.Prefix) (all []netip.Addr) {
	for _, prefix := range ranges {
		for address := prefix.Addr(); prefix.Contains(address); address = address.Next() {
			all = append(all, address)
		}
	}
	return all
}

func (s *Sources) towards(target netip.Addr) []netip.Addr {
	if s == nil {
		return nil
	}
	return s.byReach[reachOf(target)]
}

// dial gives each source its turn at being first, and passes over those that are out of
// ports or have left the machine.
func (s *Sources) dial(target netip.AddrPort, timeout time.Duration) (*sock.Conn, error) {
	sources := s.towards(target.Addr())
	if len(sources) == 0 {
		conn, err := sock.Dial(target, timeout)
		if target.Addr().Is4() && errors.Is(err, unix.EADDRNOTAVAIL) { // in IPv6 it also means that the machine has no address
			err = ErrNoPort
		}
		return conn, err
	}
	if last := s.starved.Load(); last != nil && last.target == target && time.Since(last.since) < starveFor {
		return nil, ErrNoPort
	}
	first := int(s.turn.Add(1) % uint32(len(sources)))
	for i := range sources {
		conn, err := sock.DialFrom(sources[(first+i)%len(sources)], target, timeout)
		if !errors.Is(err, unix.EADDRNOTAVAIL) && !errors.Is(err, unix.EADDRINUSE) {
			return conn, err
		}
	}
	s.starved.Store(&starvation{target, time.Now()})
	return nil, ErrNoPort
}
