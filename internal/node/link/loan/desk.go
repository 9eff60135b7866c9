package loan

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/bulkhead/bulkhead/internal/node"
)

// Desk is where a node's workers find its link: an abstract socket, which needs neither
// the disk nor the supervisor. Jobs hold secrets, so a worker checks that the link's process
// answers, and the link that the caller is of its user and knows the node's secret.
type Desk struct {
	// Seed is the node's secret, and PID the link's process.
	Seed []byte
	PID  int
}

const passwordWithin = 3 * time.Second

func (d Desk) derive(purpose string) []byte {
	mac := hmac.New(sha256.New, d.Seed)
	fmt.Fprintf(mac, "loan %s %d", purpose, d.PID)
	return mac.Sum(nil)
}

// address cannot be guessed, so nobody takes it first. Anyone can see it afterwards.
func (d Desk) address() string {
	return fmt.Sprintf("@bulkhead/link/%x", d.derive("address")[:16])
}

// Listen opens the desk. Each caller must then be admitted.
func (d Desk) Listen() (net.Listener, error) { return net.Listen("unix", d.address()) }

// Admits reports whether a caller is one of the node's processes.
func (d Desk) Admits(conn net.Conn) bool {
	if caller, err := node.Credentials(conn.(*net.UnixConn)); err != nil || int(caller.Uid) != os.Geteuid() {
		return false
	}
	_ = conn.SetDeadline(time.Now().Add(passwordWithin))
	password := make([]byte, sha256.Size)
	_, err := io.ReadFull(conn, password)
	return err == nil && hmac.Equal(password, d.derive("password"))
}

// Dial returns a connection to the link.
func (d Desk) Dial(ctx context.Context) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", d.address())
	if err != nil {
		return nil, err
	}
	link, err := node.Credentials(conn.(*net.UnixConn))
	if err == nil && (int(link.Pid) != d.PID || int(link.Uid) != os.Geteuid()) {
		err = errors.New("another process answers for the link")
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
