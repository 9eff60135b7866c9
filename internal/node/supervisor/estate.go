package supervisor

import (
	"encoding/json"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/accesslog"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/handoff"
)

// estate is the descriptors that outlive any one child. -1 stands for none.
type estate struct {
	http, https, health, admin int
	board, config              *os.File
	channels                   []channel // to each worker
	returns                    channel   // from them all
	spareAssignment            int
	standingIn                 net.Listener // on admin; nil unless control is backing off
}

type channel struct{ send, receive int }

// newEstate opens all that the children need, and completes config.
func newEstate(config *node.Config, old *orphans) (*estate, *board.Board, error) {
	e := &estate{spareAssignment: -1, channels: make([]channel, config.Workers)}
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
	if e.returns.send, e.returns.receive, err = handoff.NewChannel(); err != nil {
		return nil, nil, err
	}
	for i := range e.channels {
		if e.channels[i].send, e.channels[i].receive, err = handoff.NewChannel(); err != nil {
			return nil, nil, err
		}
	}
	// The settings hold secrets, so they are passed in memory and not as arguments.
	fd, err := unix.MemfdCreate("bulkhead-config", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, nil, os.NewSyscallError("memfd_create", err)
	}
	e.config = os.NewFile(uintptr(fd), "config")
	if err := json.NewEncoder(e.config).Encode(config); err != nil {
		return nil, nil, err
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
