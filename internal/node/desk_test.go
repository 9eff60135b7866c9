package node

import (
	"crypto/rand"
	"io"
	"net"
	"os"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

func TestEachEndOfADeskChecksTheOther(t *testing.T) {
	seed := []byte(rand.Text())
	desk, anothers := Desk{Seed: seed, PID: os.Getpid()}, Desk{Seed: seed, PID: os.Getpid() + 1}
	for _, d := range []Desk{desk, anothers} {
		opened, err := d.Open(func(conn net.Conn) { _, _ = io.WriteString(conn, "welcome") })
		testkit.Check(t, err)
		defer opened.Close()
	}
	served := func(caller net.Conn) bool {
		defer caller.Close()
		said, _ := io.ReadAll(caller)
		return len(said) > 0
	}
	worker, err := desk.Dial(t.Context())
	testkit.Check(t, err)
	if !served(worker) {
		t.Error("a worker was turned away")
	}

	stranger, err := net.Dial("unix", desk.address())
	testkit.Check(t, err)
	_, err = stranger.Write(Desk{Seed: []byte("another node's"), PID: desk.PID}.derive("password"))
	testkit.Check(t, err)
	if served(stranger) {
		t.Error("a caller without the node's secret was served")
	}

	if _, err = anothers.Dial(t.Context()); err == nil {
		t.Error("a listener that is not the service's process was trusted")
	}
}
