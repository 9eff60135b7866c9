package taster

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"

	"golang.org/x/sys/unix"
)

// maxReason bounds the text of a refusal.
const maxReason = 500

// Main is a taster process. It is not a supervisor's child, so it does not Join.
// It ends when the agent closes its socket.
func Main() error { return serve((*tasting).taste) }

// serve has no recover: what would kill a worker must kill the taster.
func serve(taste func(t *tasting, data []byte, allowFaults bool) error) error {
	signal.Ignore(unix.SIGINT, unix.SIGHUP, unix.SIGPIPE, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2)
	shown, err := mapProgress(progressFD)
	if err != nil {
		return fmt.Errorf("only an agent can start this role; use `bulkhead run`: %w", err)
	}
	settle()
	t, err := newTasting(shown)
	if err != nil {
		return err
	}
	socket := os.NewFile(socketFD, "agent")
	orders, replies := gob.NewDecoder(socket), gob.NewEncoder(socket)
	for {
		var next order
		if err := orders.Decode(&next); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if next.Data != nil {
			if err := replies.Encode(next.Data.taste(shown)); err != nil {
				return err
			}
			continue
		}
		t.server.FollowData(next.Folder)
		for i, data := range next.Images {
			if refusal := taste(t, data, next.AllowFaults); refusal != nil {
				if err := replies.Encode(reply{Index: i, Reason: fmt.Sprintf("%.*s", maxReason, refusal)}); err != nil {
					return err
				}
			}
			shown.step(waiting)
			shown.tasted.Add(1)
		}
		if err := replies.Encode(reply{Done: true}); err != nil {
			return err
		}
	}
}

// settle makes the arrangements that a taster can do without.
func settle() {
	// The kernel names a process after the path that was run: here, "exe".
	threads, _ := filepath.Glob("/proc/self/task/*/comm")
	for _, name := range threads {
		_ = os.WriteFile(name, []byte("bulkhead"), 0)
	}
	// Short of memory, the kernel is to take a taster before a worker.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	// A crash is expected here, and a core file would hold tenants' keys.
	_ = unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{})
	debug.SetGCPercent(200)
}
