// Package worker is the process that serves connections: it claims what ingress
// offers, loads tenants when they are first asked for, and runs the edge.
//
// A cell is a worker on a seat past the shared ones, and serves the tenants that the
// guard's rulings give it.
//
// A worker needs nothing but the node's disk and the board. It serves on whatever
// becomes of the supervisor, the agent and control.
package worker

import (
	"context"
	"encoding/binary"
	"log/slog"
	"os"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge"
	"github.com/bulkhead/bulkhead/internal/edge/examine"
	"github.com/bulkhead/bulkhead/internal/edge/platform"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/census"
	"github.com/bulkhead/bulkhead/internal/node/handoff"
	"github.com/bulkhead/bulkhead/internal/node/journal"
	"github.com/bulkhead/bulkhead/internal/node/link/loan"
	"github.com/bulkhead/bulkhead/internal/node/tail"
)

// Assign gives the process at the other end of assignment a worker's index and channel.
func Assign(assignment, index, channel int) error {
	return handoff.Send(assignment, binary.LittleEndian.AppendUint32(nil, uint32(index)), channel)
}

// Run waits as a spare until it is given an index, then serves until ctx ends, and drains.
func Run(ctx context.Context, child *node.Child) error {
	channel, err := awaitAssignment(ctx, child)
	if channel == nil {
		return err
	}
	slog.SetDefault(child.Logger)
	self := child.Board.Seats[child.Index]
	trail, log := self.Crumbs.NewTrail(), child.OpenAccessLog()
	errorLog := self.Errors.NewLog()
	sandboxes := child.OpenSandboxes(loan.Fallback(child))
	defer sandboxes.Close()
	notes := journal.Open(child)
	defer notes.Close()
	tails := tail.Open(child)
	defer tails.Close()
	tracer := openTracer(child, &self.Counters)
	defer tracer.Close()
	counter := census.Open(child)
	defer counter.Close()
	server := edge.NewServer(edge.Options{
		Directory:      newDirectory(child, trail, errorLog, counter.Book),
		Tickets:        &child.Board.Tickets,
		Self:           self,
		Board:          child.Board,
		Seat:           child.Index,
		Trail:          trail,
		Errors:         errorLog,
		Log:            log,
		Tracer:         tracer,
		Depot:          openDepot(child),
		Purges:         openPurges(child),
		Sandboxes:      sandboxes,
		Journal:        notes,
		Tails:          tails,
		Data:           platform.FolderIn(child.Data),
		GeoIP:          child.GeoIP,
		TrustedProxies: child.TrustedProxies,
		HTTPPort:       child.HTTP.Bound.Port(),
		HTTPSPort:      child.HTTPS.Bound.Port(),
	})
	defer server.CloseLogs()
	server.Examiner = examine.New(self)
	startHeart(child, self, server)
	self.SetState(board.Running)

	// Detached, not closed: closing would shut the channel for a successor too.
	defer context.AfterFunc(ctx, func() { _, _ = channel.Detach() })()
	err = claim(child.Board, self, channel, server)
	self.SetState(board.Draining)
	draining, cancel := context.WithTimeout(context.Background(), child.DrainTimeout)
	defer cancel()
	server.Drain(draining, !child.Board.Draining.Load())
	return err
}

// awaitAssignment returns no channel where the process is not needed after all.
func awaitAssignment(ctx context.Context, child *node.Child) (*sock.Conn, error) {
	if child.Role == node.Spare {
		child.On(child.Board).SetState(board.Running)
	}
	assignment, err := sock.Adopt(node.AssignmentFD)
	if err != nil {
		return nil, err
	}
	defer assignment.Close()
	defer context.AfterFunc(ctx, func() { _ = assignment.Close() })()
	var index []byte
	var channel int
	err = assignment.Receive(func(fd int) (err error) {
		index, channel, err = handoff.Receive(fd, make([]byte, 4))
		return err
	})
	if err != nil {
		return nil, handoff.UnlessClosed(err)
	}
	child.Service = node.Service{Role: node.Worker, Index: int(binary.LittleEndian.Uint32(index))}
	if child.Index >= len(child.Board.Workers) {
		child.Role, child.Logger = node.Cell, node.NewLogger(os.Stderr).With("role", node.Cell)
	}
	child.Retitle()
	return sock.Adopt(channel)
}

// claim serves what ingress offers, until the channel ends.
func claim(b *board.Board, self *board.Worker, channel *sock.Conn, server *edge.Server) error {
	return handoff.Claim(b, channel, func() { showLife(self) }, func(note handoff.Note, fd int) {
		conn, err := sock.Adopt(fd)
		if err != nil {
			return
		}
		arrival := edge.Arrival{Peer: note.Peer, Host: note.Host, Buffered: note.Buffered}
		switch note.Kind {
		case handoff.Secure:
			arrival.ServerName, arrival.Host = string(note.Host), nil
		case handoff.Idle:
			arrival.Host, arrival.Buffered = note.Buffered, nil
		}
		server.Accept(conn, arrival)
	})
}
