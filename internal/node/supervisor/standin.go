package supervisor

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// standInAfter is the longest back-off of control's that callers are left to wait out
// in the admin listener's queue.
const standInAfter = 500 * time.Millisecond

// standIn answers the admin address until standDown: with 503, but for /readyz while the node serves.
func (e *estate) standIn(role node.Role, ready func() bool) error {
	if e.standingIn != nil {
		return nil
	}
	fd, err := unix.FcntlInt(uintptr(e.Admin), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("fcntl", err)
	}
	file := os.NewFile(uintptr(fd), "admin")
	defer file.Close()
	listener, err := net.FileListener(file)
	if err != nil {
		return err
	}
	answer := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		if r.URL.Path == "/readyz" && ready() {
			_, _ = io.WriteString(w, "ready\n")
		} else {
			isDown(w, role)
		}
	}
	server := &http.Server{Handler: http.HandlerFunc(answer), ReadTimeout: 5 * time.Second, MaxHeaderBytes: 64 << 10}
	server.SetKeepAlivesEnabled(false) // the next request may be control's
	e.standingIn = listener
	go func() { _ = server.Serve(listener) }() // ends with the listener
	return nil
}

// standDown leaves new connections to control. Those already accepted get their answer.
func (e *estate) standDown() {
	if e.standingIn != nil {
		_ = e.standingIn.Close()
		e.standingIn = nil
	}
}

func isDown(w http.ResponseWriter, role node.Role) {
	const status = http.StatusServiceUnavailable
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(wire.Problem{
		Title: http.StatusText(status), Status: status,
		Detail: string(role) + " is down, and the node serves the tenants that it has; its log says why",
	})
}
