package node

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"
	"os"
	"time"
)

const (
	passwordWithin = 3 * time.Second
	// acceptPause is the rest after a failure to accept, as for want of descriptors.
	acceptPause = 20 * time.Millisecond
)

// Desk is where a node's workers find one of its services: an abstract socket, which needs
// neither the disk nor the supervisor. It has no permissions, so a worker checks that the service's
// process answers, and the service that the caller is of its user and knows the node's secret.
type Desk struct {
	// Seed is the node's secret, and PID the service's process.
	Seed []byte
	PID  int
	// Name tells a process's further desks from its first, which has none.
	Name string
}

func (d Desk) derive(purpose string) []byte {
	mac := hmac.New(sha256.New, d.Seed)
	fmt.Fprintf(mac, "desk %s %d%s", purpose, d.PID, d.Name)
	return mac.Sum(nil)
}

// address cannot be guessed, even from an earlier process's, so nobody takes it first.
func (d Desk) address() string { return fmt.Sprintf("@bulkhead/desk/%x", d.derive("address")[:16]) }

// Open has serve called for each caller that is admitted, in a goroutine of its own, and hangs
// up when that returns. Closing the desk only turns new callers away.
func (d Desk) Open(serve func(net.Conn)) (io.Closer, error) {
	listener, err := net.Listen("unix", d.address())
	if err != nil {
		return nil, err
	}
	go func() {
		for conn := range Callers(listener) {
			if !SameUser(conn.(*net.UnixConn)) {
				_ = conn.Close()
				continue
			}
			go func() {
				defer conn.Close()
				if d.hearsPassword(conn) {
					serve(conn)
				}
			}()
		}
	}()
	return listener, nil
}

func (d Desk) hearsPassword(conn net.Conn) bool {
	_ = conn.SetDeadline(time.Now().Add(passwordWithin))
	password := make([]byte, sha256.Size)
	_, err := io.ReadFull(conn, password)
	return err == nil && hmac.Equal(password, d.derive("password")) && conn.SetDeadline(time.Time{}) == nil
}

// Dial returns a connection to the service. It does not wait for one that is frozen.
func (d Desk) Dial(ctx context.Context) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", d.address())
	if err != nil {
		return nil, err
	}
	service, err := Credentials(conn.(*net.UnixConn))
	if err == nil && (int(service.Pid) != d.PID || int(service.Uid) != os.Geteuid()) {
		err = errors.New("another process answers for the service")
	}
	if err == nil {
		_, err = conn.Write(d.derive("password")) // a new socket has room for it
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

// Callers yields a listener's connections until it is closed.
func Callers(listener net.Listener) iter.Seq[net.Conn] {
	return func(yield func(net.Conn) bool) {
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) || err == nil && !yield(conn) {
				return
			} else if err != nil {
				time.Sleep(acceptPause)
			}
		}
	}
}
