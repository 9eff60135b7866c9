package node

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
	"github.com/bulkhead/bulkhead/internal/tunnel"
)

// A caller at the hub's desk begins with one of these.
const (
	// HubCallers is an ingress's. Sockets follow, each with its client's address in CallerSize bytes.
	HubCallers byte = iota
	// HubStream is followed by a StreamRequest. The answer is a board.TunnelResult, and then the
	// origin's bytes. See sock.AdoptRelayed for how those end.
	HubStream
)

// CallerSize is that of an IPv6 address and a port.
const CallerSize = 18

const (
	// hubPatience is how long a request waits for a hub that is being replaced.
	hubPatience = 2 * time.Second
	hubPause    = 10 * time.Millisecond
)

var errNoHub = errors.New("the node's hub process does not answer")

// StreamRequest asks the hub for a connection through a tunnel.
type StreamRequest struct {
	Name       tunnel.Name
	OfferHTTP2 bool
	Within     time.Duration
}

// streamHead is the fixed part of a StreamRequest, which the two names follow.
type streamHead struct {
	Lineage                uint64
	Within                 time.Duration
	OfferHTTP2             bool
	TenantSize, TunnelSize uint8
}

func (r StreamRequest) encode() []byte {
	head := streamHead{r.Name.Lineage, r.Within, r.OfferHTTP2, uint8(len(r.Name.Tenant)), uint8(len(r.Name.Tunnel))}
	out, _ := binary.Append([]byte{HubStream}, binary.LittleEndian, head) // it has a fixed size
	return append(append(out, r.Name.Tenant...), r.Name.Tunnel...)
}

// ReadStreamRequest reads what follows HubStream, and no further.
func ReadStreamRequest(from io.Reader) (StreamRequest, error) {
	var head streamHead
	if err := binary.Read(from, binary.LittleEndian, &head); err != nil {
		return StreamRequest{}, err
	}
	names := make([]byte, int(head.TenantSize)+int(head.TunnelSize))
	_, err := io.ReadFull(from, names)
	name := tunnel.Name{Tenant: string(names[:head.TenantSize]), Tunnel: string(names[head.TenantSize:]), Lineage: head.Lineage}
	return StreamRequest{Name: name, OfferHTTP2: head.OfferHTTP2, Within: head.Within}, err
}

// HubLine is a process's way to its node's hub. It is an origin.Hub.
type HubLine struct {
	seed    []byte
	tunnels *board.Tunnels
	hub     *board.Process
}

// HubLine returns the child's.
func (c *Child) HubLine() HubLine {
	return HubLine{seed: c.Seed, tunnels: &c.Board.Tunnels, hub: Service{Role: Hub}.On(c.Board)}
}

// PID returns the hub that calls go to, or zero where the node has none.
func (l HubLine) PID() int {
	if !l.tunnels.Wanted.Load() {
		return 0
	}
	return l.hub.LastRan()
}

// Epoch implements origin.Hub.
func (l HubLine) Epoch(name tunnel.Name) func() uint64 {
	changes := l.tunnels.Changes(name.Tenant, name.Tunnel)
	return func() uint64 { return uint64(l.PID())<<32 | uint64(changes.Load()) }
}

// Open implements origin.Hub.
func (l HubLine) Open(name tunnel.Name, offerHTTP2 bool, deadline time.Time) (*sock.Conn, bool, error) {
	for began := time.Now(); l.tunnels.Wanted.Load(); time.Sleep(hubPause) {
		fd, result, err := l.ask(StreamRequest{Name: name, OfferHTTP2: offerHTTP2, Within: time.Until(deadline)}, deadline)
		switch {
		case err == nil && fd < 0:
			return nil, false, refusal(result)
		case err == nil:
			socket, err := sock.AdoptRelayed(fd)
			return socket, result == board.TunnelHTTP2, err
		case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, unix.EMFILE):
			return nil, false, err
		case time.Since(began) > hubPatience || time.Until(deadline) < 2*hubPause:
			return nil, false, fmt.Errorf("%w: %w", errNoHub, err)
		}
	}
	return nil, false, tunnel.ErrNoConnector
}

// cause leaves out the desk's address, since tenants read their errors.
func cause(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err
	}
	return err
}

// ask returns the hub's answer, and a descriptor unless that is a refusal.
func (l HubLine) ask(request StreamRequest, deadline time.Time) (fd int, _ board.TunnelResult, err error) {
	defer func() { err = cause(err) }()
	conn, err := l.call(request.encode())
	if err != nil {
		return -1, 0, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(deadline)
	var answer [1]byte
	if _, err := conn.Read(answer[:]); err != nil {
		return -1, 0, err
	}
	result := board.TunnelResult(answer[0])
	if result > board.TunnelHTTP2 {
		return -1, result, nil
	}
	fd, err = Duplicate(conn)
	return fd, result, err
}

func refusal(result board.TunnelResult) error {
	switch result {
	case board.TunnelOriginDown:
		return tunnel.ErrOriginDown
	case board.TunnelFull:
		return tunnel.ErrFull
	case board.TunnelTimeout:
		return os.ErrDeadlineExceeded
	}
	return tunnel.ErrNoConnector
}

// OpenForCallers returns a non-blocking descriptor on which to pass sockets. It never waits.
func (l HubLine) OpenForCallers() (int, error) {
	conn, err := l.call([]byte{HubCallers})
	if err != nil {
		return -1, err
	}
	defer conn.Close()
	return Duplicate(conn)
}

func (l HubLine) call(greeting []byte) (*net.UnixConn, error) {
	conn, err := Desk{Seed: l.seed, PID: l.PID()}.Dial(context.Background())
	if err != nil {
		return nil, err
	}
	if _, err := conn.Write(greeting); err != nil { // a new socket has room for it
		_ = conn.Close()
		return nil, err
	}
	return conn.(*net.UnixConn), nil
}

// Duplicate returns a descriptor of conn's socket that Go's poller does not watch.
func Duplicate(conn *net.UnixConn) (fd int, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return -1, err
	}
	controlErr := raw.Control(func(own uintptr) { fd, err = unix.FcntlInt(own, unix.F_DUPFD_CLOEXEC, 0) })
	return fd, errors.Join(controlErr, err)
}
