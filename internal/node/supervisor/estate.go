package supervisor

import (
	"fmt"
	"net"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/accesslog"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/handoff"
)

// estate is what outlives any one child.
type estate struct {
	descriptors
	board      *os.File
	standingIn net.Listener // on Admin; nil unless control is backing off
}

// descriptors are part of a handover. -1 stands for none.
type descriptors struct {
	HTTP, HTTPS, Health, Admin int
	Channels                   []channel // to each worker
	Returns                    channel   // from them all
	SpareAssignment            int
	// Annex is nil while the board is not Contained.
	Annex *annex `json:",omitempty"`
}

// annex is what a release without containment does not have.
type annex struct {
	Cells []channel
	Link  channel
	Peer  int
}

func newAnnex() (*annex, error) {
	a := &annex{Peer: -1}
	for range board.MaxCells + 1 {
		send, receive, err := handoff.NewChannel()
		if err != nil {
			for i := range a.Cells {
				closeAll(&a.Cells[i].Send, &a.Cells[i].Receive)
			}
			return nil, err
		}
		a.Cells = append(a.Cells, channel{send, receive})
	}
	a.Cells, a.Link = a.Cells[:board.MaxCells], a.Cells[board.MaxCells]
	return a, nil
}

func (a *annex) all() []*int {
	if a == nil {
		return nil
	}
	fds := []*int{&a.Peer, &a.Link.Send, &a.Link.Receive}
	for i := range a.Cells {
		fds = append(fds, &a.Cells[i].Send, &a.Cells[i].Receive)
	}
	return fds
}

// outbound returns an ingress's channels, in the order of its descriptors.
func (d *descriptors) outbound() []channel {
	if d.Annex == nil {
		return d.Channels
	}
	return slices.Concat(d.Channels, d.Annex.Cells, []channel{d.Annex.Link})
}

type channel struct{ Send, Receive int }

// newEstate opens all that the children need, and completes config.
func newEstate(config *node.Config, old *orphans) (*estate, *board.Board, error) {
	e := &estate{descriptors: descriptors{SpareAssignment: -1, Channels: make([]channel, config.Workers)}}
	if path := config.AccessLog; path != "" && path != accesslog.Stdout {
		// Opened only to find out now that it cannot be. A FIFO may have no reader yet.
		fd, err := unix.Open(path, unix.O_RDWR|unix.O_APPEND|unix.O_CREAT|unix.O_NONBLOCK|unix.O_CLOEXEC, 0o640)
		if err != nil {
			return nil, nil, fmt.Errorf("cannot open the access log %s: %w; fix that, or choose another --access-log", path, err)
		}
		closeAll(&fd)
	}
	var err error
	if e.Annex, err = newAnnex(); err != nil {
		return nil, nil, err
	}
	if err := e.listen(config, old); err != nil {
		return nil, nil, err
	}
	if e.Returns.Send, e.Returns.Receive, err = handoff.NewChannel(); err != nil {
		return nil, nil, err
	}
	for i := range e.Channels {
		if e.Channels[i].Send, e.Channels[i].Receive, err = handoff.NewChannel(); err != nil {
			return nil, nil, err
		}
	}
	var b *board.Board
	b, e.board, err = board.Create(config.Workers)
	return e, b, err
}

func closeAll(fds ...*int) {
	for _, fd := range fds {
		if *fd >= 0 {
			_ = unix.Close(*fd)
			*fd = -1
		}
	}
}
