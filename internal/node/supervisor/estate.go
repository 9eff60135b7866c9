package supervisor

import (
	"fmt"
	"net"
	"os"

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
	if err := e.listen(config, old); err != nil {
		return nil, nil, err
	}
	var err error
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
