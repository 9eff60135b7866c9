package sock_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// What one socket leaves in the pipe must not reach the next.
func TestPagesReachOnlyTheirOwnSocket(t *testing.T) {
	var all sync.WaitGroup
	for i := range byte(4) {
		peer, conn := pair(t)
		conn.SetWriteStall(testkit.Patience)
		want := make([]byte, 6<<20)
		_, _ = rand.NewChaCha8([32]byte{i}).Read(want)
		all.Go(func() {
			defer conn.Close()
			for head, rest := want[:100], want[100:]; len(rest) > 0; head = nil {
				sent, err := conn.SendPages(head, rest)
				if rest = rest[sent:]; err == nil {
					_, err = conn.AwaitRoom()
				}
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
		all.Go(func() {
			if got, err := io.ReadAll(peer); err != nil || !bytes.Equal(got, want) {
				t.Errorf("socket %d got %d bytes: %v", i, len(got), err)
			}
		})
	}
	all.Wait()
}

func TestAWriteOfTheRoomDoesNotWait(t *testing.T) {
	_, conn := pair(t)
	conn.OnWait(func(bool) { t.Error("it waited") })
	conn.SetWriteStall(1)
	for room := conn.Room(); room > 0; room = conn.Room() {
		_, err := conn.Write(make([]byte, room))
		testkit.Check(t, err)
	}
	conn.OnWait(nil)
}
