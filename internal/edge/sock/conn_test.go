package sock_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/edge/sock"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

func adopt(t *testing.T, fd int) *sock.Conn {
	t.Helper()
	conn, err := sock.Adopt(fd)
	testkit.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	conn.ReadWithin(testkit.Patience)
	return conn
}

func pair(t *testing.T) (*net.TCPConn, *sock.Conn) {
	t.Helper()
	peer, fd := testkit.Connection(t)
	return peer, adopt(t, fd)
}

// A lost edge would leave the echo waiting with bytes unread.
func TestBytesOfAnySizeComeBackWhole(t *testing.T) {
	peer, conn := pair(t)
	source := rand.NewChaCha8([32]byte{1})
	sent := make([]byte, 8<<20)
	_, _ = source.Read(sent)
	go func() {
		random := rand.New(source)
		for rest := sent; len(rest) > 0; {
			n, _ := peer.Write(rest[:min(len(rest), 1+random.IntN(1<<random.IntN(17)))])
			rest = rest[n:]
		}
		_ = peer.CloseWrite()
	}()
	go func() {
		_, _ = io.CopyBuffer(conn, conn, make([]byte, 4096))
		_ = conn.CloseWrite()
	}()
	got, err := io.ReadAll(peer)
	if err != nil || !bytes.Equal(got, sent) {
		t.Fatalf("got %d of %d bytes: %v", len(got), len(sent), err)
	}
}

func TestTheEndIsSeenBehindTheLastBytes(t *testing.T) {
	peer, conn := pair(t)
	_, _ = peer.Write([]byte("last"))
	testkit.Check(t, peer.Close())
	if got, err := io.ReadAll(conn); string(got) != "last" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestADeadlineCanMoveEitherWay(t *testing.T) {
	peer, conn := pair(t)
	failed := make(chan error)
	go func() {
		_, err := conn.Read(make([]byte, 1))
		failed <- err
	}()
	conn.ReadWithin(time.Millisecond)
	if err := testkit.Receive(t, "the earlier deadline", failed); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("got %v", err)
	}
	conn.ReadWithin(testkit.Patience)
	time.AfterFunc(10*time.Millisecond, func() { _, _ = peer.Write([]byte("x")) })
	if _, err := conn.Read(make([]byte, 1)); err != nil {
		t.Errorf("after the deadline was put off: %v", err)
	}
}

func TestAWriteThatStallsFails(t *testing.T) {
	_, conn := pair(t)
	conn.SetWriteStall(20 * time.Millisecond)
	if _, err := conn.Write(make([]byte, 64<<20)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestCloseReachesThePeerWhileACopyIsOpen(t *testing.T) {
	peer, fd := testkit.Connection(t)
	copied, err := unix.Dup(fd)
	testkit.Check(t, err)
	defer unix.Close(copied)
	testkit.Check(t, adopt(t, fd).Close())
	if _, err := peer.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("got %v, want the end", err)
	}
}

func TestResetIsNotAnEnd(t *testing.T) {
	peer, conn := pair(t)
	conn.Reset()
	if _, err := peer.Read(make([]byte, 1)); !errors.Is(err, unix.ECONNRESET) {
		t.Errorf("got %v, want a reset", err)
	}
}

type watcher chan bool

func (w watcher) Gone(certain bool) {
	select {
	case w <- certain:
	default:
	}
}

func TestAWatcherTellsAHalfCloseFromAReset(t *testing.T) {
	for _, reset := range []bool{false, true} {
		peer, conn := pair(t)
		gone := make(watcher, 1)
		conn.Watch(gone)
		if !conn.Quiet(true) {
			t.Error("a new connection is not quiet")
		}
		if reset {
			testkit.Check(t, errors.Join(peer.SetLinger(0), peer.Close()))
		} else {
			testkit.Check(t, peer.CloseWrite())
		}
		if certain := testkit.Receive(t, "the watcher", gone); certain != reset {
			t.Errorf("reset %v: certain is %v", reset, certain)
		}
		if conn.Quiet(false) {
			t.Error("an ended connection is quiet")
		}
	}
}

func TestAStreamNeverWaitsToRead(t *testing.T) {
	peer, conn := pair(t)
	stream, buffer := sock.NewStream(conn, nil), make([]byte, 8)
	if _, err := stream.Read(buffer); !errors.Is(err, sock.ErrWouldBlock) {
		t.Fatalf("got %v", err)
	}
	_, _ = peer.Write([]byte("x"))
	testkit.Check(t, stream.AwaitRead())
	if n, err := stream.Read(buffer); n != 1 || err != nil {
		t.Errorf("got %d, %v", n, err)
	}
}

func TestLingerLetsAnUploadFinishAndTheAnswerArrive(t *testing.T) {
	peer, conn := pair(t)
	_, _ = conn.Write([]byte("answer"))
	go sock.NewStream(conn, nil).Linger(1 << 30)
	_, err := peer.Write(make([]byte, 16<<20))
	testkit.Check(t, err)
	if got, err := io.ReadAll(peer); string(got) != "answer" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}
