package ahead

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// stalled is a body that ends with err, or with nil only once it is interrupted.
type stalled struct {
	message.RequestBody
	err         error
	interrupted chan struct{}
}

func (s *stalled) Next(bool) ([]byte, error) {
	if s.err != nil {
		return nil, s.err
	}
	<-s.interrupted
	return nil, net.ErrClosed
}

func (s *stalled) Interrupt() { close(s.interrupted) }

func TestABodyThatDoesNotComeIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		for err, want := range map[error]int{nil: 408, io.ErrUnexpectedEOF: 400, net.ErrClosed: 499, message.ErrExpectation: 417} {
			var p Body
			p.Open(&message.Request{Body: &stalled{err: err, interrupted: make(chan struct{})}, Length: 10})
			if failure := p.Fill(100, func(int) bool { return true }); failure.Cause.Status() != want {
				t.Errorf("%v: got %v, want %d", err, failure, want)
			}
			p.Release()
		}
		if waited := time.Since(began); waited != Timeout {
			t.Errorf("waited for %v", waited)
		}
	})
}

func (*stalled) Whole() ([]byte, bool) { return nil, false }

// pieces lends one buffer again and again, as the protocols do.
type pieces struct {
	stalled
	rest, lent []byte
	random     *rand.Rand
}

func (p *pieces) Next(bool) ([]byte, error) {
	if len(p.rest) == 0 {
		return nil, p.err
	}
	n := min(len(p.rest), 1+p.random.IntN(9000))
	p.lent, p.rest = append(p.lent[:0], p.rest[:n]...), p.rest[n:]
	return p.lent, nil
}

func (*pieces) Trailer() message.Header { return nil }

func TestEveryByteComesAgainAfterAnyLimits(t *testing.T) {
	text := make([]byte, 40_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(text)
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		sent := text[:1+random.IntN(len(text))]
		client := &pieces{stalled: stalled{err: io.EOF}, rest: sent, random: random}
		var b Body
		b.Open(&message.Request{Body: client, Length: []int64{message.UnknownLength, int64(len(sent))}[seed%2]})
		held := 0
		for range 3 {
			limit := []int{len(sent), 1 + random.IntN(len(text))}[min(random.IntN(4), 1)]
			failure := b.Fill(limit, func(bytes int) bool { held += bytes; return true })
			if start := b.Start(); failure != nil || len(start) < min(limit, len(sent)) || !bytes.HasPrefix(sent, start) || held > max(2*len(start), firstSize) {
				t.Fatalf("seed %d: %v, with %d bytes of %d in %d", seed, failure, len(start), limit, held)
			}
		}
		got, whole := b.Whole()
		for err := error(nil); !whole && err == nil; {
			var piece []byte
			piece, err = b.Next(true)
			got = append(got, piece...)
		}
		if !bytes.Equal(got, sent) {
			t.Fatalf("seed %d: the origin got %d bytes of %d, or others", seed, len(got), len(sent))
		}
		b.Release()
	}
}

func TestAStreamIsReadToItsFirstMessageOnlyIfItIsFramed(t *testing.T) {
	for text, waits := range map[string]bool{"\x00\x00\x00\x00\x02hi": false, "\x00\x00\x00\x00\x03hi": true, "a=1&b=2": true} {
		var b Body
		b.Open(&message.Request{Body: &pieces{stalled: stalled{err: net.ErrClosed}, rest: []byte(text), random: rand.New(rand.NewPCG(1, 1))}, Length: message.UnknownLength})
		if failure := b.FillMessage(1000, func(int) bool { return true }); (failure != nil) != waits {
			t.Errorf("%q: got %v", text, failure)
		}
	}
}

func TestABodyWithNoRoomIsShed(t *testing.T) {
	var b Body
	b.Open(&message.Request{Body: &pieces{rest: make([]byte, 50_000), random: rand.New(rand.NewPCG(1, 1))}, Length: 1 << 30})
	if failure := b.Fill(1<<20, func(int) bool { return false }); failure != errNoRoom {
		t.Errorf("got %v", failure)
	}
}
