package ingress

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/node"
)

// An ingress whose supervisor was killed gives its listeners to the next one, so
// that no connection is refused in between. They meet at an abstract socket, which
// needs no disk, and each checks who the other is.
func meetingPlace(pid int) *net.UnixAddr {
	return &net.UnixAddr{Net: "unixpacket", Name: fmt.Sprintf("@bulkhead/ingress/%d", pid)}
}

// bequeath offers the listeners until the function that it returns is called, which
// also gives up the one for health checks.
func bequeath(child *node.Child) (stop func()) {
	listener, err := net.ListenUnix("unixpacket", meetingPlace(os.Getpid()))
	if err != nil {
		child.Logger.Warn("the listeners cannot be passed to a later supervisor", "error", err)
		return func() { leaveHealth(child) }
	}
	flags, fds := []string{child.HTTP.Flag, child.HTTPS.Flag}, []int{node.HTTPFD, node.HTTPSFD}
	if child.Health.Flag != "" {
		flags, fds = append(flags, child.Health.Flag), append(fds, node.HealthFD)
	}
	flags, fds = append(flags, Returns), append(fds, node.ReturnedFD)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for {
			conn, err := listener.AcceptUnix()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				time.Sleep(slowTick) // out of descriptors
				continue
			}
			if node.SameUser(conn) {
				_, _, _ = conn.WriteMsgUnix([]byte(strings.Join(flags, "\n")), unix.UnixRights(fds...), nil)
			}
			_ = conn.Close()
		}
	}()
	return func() {
		_ = listener.Close()
		<-done
		leaveHealth(child)
	}
}

// Returns is the Flag of the bequest that is no listener, but the channel on which
// the old workers send connections back.
const Returns = "returns"

// Bequest is a listener of an earlier ingress's.
type Bequest struct {
	// Flag is the address that it was opened for, as it was given.
	Flag string
	FD   int
}

// Inherit returns the listeners of the ingress with this process ID: those for
// HTTP, for HTTPS and, if it has one, for health checks. Returns comes last.
func Inherit(pid int) ([]Bequest, error) {
	conn, err := net.DialUnix("unixpacket", nil, meetingPlace(pid))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if peer, err := node.Credentials(conn); err != nil || int(peer.Pid) != pid {
		return nil, errors.Join(errors.New("another process answers for the ingress"), err)
	}
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	text, control := make([]byte, 1024), make([]byte, unix.CmsgSpace(16*4))
	n, controlSize, _, _, err := conn.ReadMsgUnix(text, control)
	if err != nil {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:controlSize])
	if err != nil || len(messages) != 1 {
		return nil, errors.Join(io.ErrUnexpectedEOF, err)
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	flags := strings.Split(string(text[:n]), "\n")
	var bequests []Bequest
	for i := range min(len(fds), len(flags)) {
		bequests = append(bequests, Bequest{Flag: flags[i], FD: fds[i]})
	}
	return bequests, err
}
