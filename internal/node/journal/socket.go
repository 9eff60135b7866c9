package journal

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net"

	"github.com/bulkhead/bulkhead/internal/node"
)

// A worker sends the agent lines of JSON, each a []wire.TenantLog. The two may be
// of different releases, so fields are only added.

// address is where the agent with a pid listens: an abstract socket, which needs no disk.
// The node's secret keeps apart containers that share a network and nothing else.
func address(child *node.Child, pid int) *net.UnixAddr {
	name := sha256.Sum256(append([]byte("journal/"), child.Seed...))
	return &net.UnixAddr{Net: "unix", Name: fmt.Sprintf("@bulkhead/journal/%x/%d", name[:8], pid)}
}

func dial(to *net.UnixAddr) (net.Conn, error) {
	conn, err := net.DialUnix(to.Net, nil, to)
	if err != nil {
		return nil, err
	}
	if !node.SameUser(conn) {
		return nil, errors.Join(errors.New("another user listens in the agent's place"), conn.Close())
	}
	return conn, nil
}
