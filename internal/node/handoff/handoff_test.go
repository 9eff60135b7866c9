package handoff

import (
	"bytes"
	"errors"
	"net/netip"
	"reflect"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

func sampleNote(peer string) Note {
	return Note{
		Ticket: 1<<40 + 3, Kind: Relayed, Host: []byte("a.test"), Buffered: []byte("GET /"),
		Peer: message.Peer{Addr: netip.MustParseAddrPort(peer), TLS: 0x304, HTTP2: true, Validating: true, Vouched: true},
	}
}

func TestNoteSurvivesItsEncoding(t *testing.T) {
	for _, peer := range []string{"192.0.2.1:80", "[2001:db8::1]:65535"} {
		note := sampleNote(peer)
		if got, ok := Parse(note.Append(nil)); !ok || !reflect.DeepEqual(got, note) {
			t.Errorf("got %+v, want %+v", got, note)
		}
	}
}

func FuzzParse(f *testing.F) {
	note := sampleNote("192.0.2.1:80")
	for encoded := note.Append(nil); len(encoded) > 0; encoded = encoded[:len(encoded)-1] {
		f.Add(encoded)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		note, ok := Parse(data)
		if !ok {
			return
		}
		encoded := note.Append(nil)
		if again, ok := Parse(encoded); !ok || len(encoded) != len(data) || !reflect.DeepEqual(again, note) {
			t.Errorf("%+v became %+v", note, again)
		}
	})
}

func TestChannelCarriesTheLargestNoteAndNeverBlocks(t *testing.T) {
	send, receive, err := NewChannel()
	testkit.Check(t, err)
	defer unix.Close(receive)
	var pipe [2]int
	testkit.Check(t, unix.Pipe(pipe[:]))
	defer unix.Close(pipe[0])
	buffer, largest := make([]byte, MaxSize), bytes.Repeat([]byte("x"), MaxSize)
	if _, _, err := Receive(receive, buffer); !errors.Is(err, unix.EAGAIN) {
		t.Fatalf("an empty channel: %v", err)
	}
	queued := -1
	for ; err == nil; queued++ {
		err = Send(send, largest, pipe[1])
	}
	if !errors.Is(err, unix.EAGAIN) || queued == 0 {
		t.Fatalf("after %d notes: %v", queued, err)
	}
	testkit.Check(t, errors.Join(unix.Close(send), unix.Close(pipe[1])))
	for range queued {
		data, fd, err := Receive(receive, buffer)
		if testkit.Check(t, err); !bytes.Equal(data, largest) {
			t.Fatalf("received %d bytes", len(data))
		}
		_, err = unix.Write(fd, []byte{1})
		testkit.Check(t, errors.Join(err, unix.Close(fd)))
	}
	if n, _ := unix.Read(pipe[0], buffer); n != queued {
		t.Errorf("%d of %d descriptors led to the pipe", n, queued)
	}
	if _, _, err := Receive(receive, buffer); !errors.Is(err, ErrClosed) {
		t.Errorf("a channel with no sender: %v", err)
	}
}
