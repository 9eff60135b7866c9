package loan

import (
	"crypto/rand"
	"net"
	"os"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

func TestEachEndOfTheDeskChecksTheOther(t *testing.T) {
	seed := []byte(rand.Text())
	desk, anothers := Desk{seed, os.Getpid()}, Desk{seed, os.Getpid() + 1}
	open := func(d Desk) net.Listener {
		listener, err := d.Listen()
		testkit.Check(t, err)
		t.Cleanup(func() { _ = listener.Close() })
		return listener
	}
	listener := open(desk)
	admitted := func(caller net.Conn) bool {
		conn, err := listener.Accept()
		testkit.Check(t, err)
		defer conn.Close()
		defer caller.Close()
		return desk.Admits(conn)
	}
	worker, err := desk.Dial(t.Context())
	testkit.Check(t, err)
	same(t, "a worker", admitted(worker), true)

	stranger, err := net.Dial("unix", desk.address())
	testkit.Check(t, err)
	_, err = stranger.Write(Desk{[]byte("another node's"), desk.PID}.derive("password"))
	testkit.Check(t, err)
	same(t, "a caller without the node's secret", admitted(stranger), false)

	open(anothers)
	_, err = anothers.Dial(t.Context())
	same(t, "a listener that is not the link's process is refused", err != nil, true)
}
