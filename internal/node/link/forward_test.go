package link

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node/handoff"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func (n *layer) comesToRest() {
	n.t.Helper()
	testkit.Eventually(n.t, n.Name+" carries nothing", n.load.idle)
}

func TestConnectionsCrossWholeAndShareALane(t *testing.T) {
	t.Parallel()
	sick, well := startPair(t)
	body := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body)
	lanes := map[*line]bool{}
	for _, kind := range []handoff.Kind{handoff.Plain, handoff.Relayed, handoff.Idle} {
		note := noteFor("shop.test")
		note.Kind, note.Buffered, note.Peer.TLS = kind, []byte("early"), 0x304
		client := sick.offer(note)
		worker := nextAt(well)
		note.Peer.Forwarded = true
		same(t, "the note", string(worker.Append(nil)), string(note.Append(nil)))
		go func() {
			_, _ = client.Write(body)
			_ = client.CloseWrite()
		}()
		got, err := io.ReadAll(worker)
		same(t, "the upload is whole", err == nil && bytes.Equal(got, body), true)
		go func() {
			_, _ = worker.Write(body)
			_ = worker.Close()
		}()
		got, err = io.ReadAll(client)
		same(t, "the download, after a half-close, is whole", err == nil && bytes.Equal(got, body), true)
		sick.comesToRest()
		well.comesToRest()
		thaw := sick.freeze()
		lanes[sick.peers["well"].lanes[0].line] = true
		thaw()
	}
	same(t, "lanes", len(lanes), 1)
}

func TestEitherEndEndsBoth(t *testing.T) {
	t.Parallel()
	rest := func(conn net.Conn) error {
		_, err := io.Copy(io.Discard, conn)
		return err
	}
	for name, scene := range map[string]func(t *testing.T, client *net.TCPConn, worker arrival){
		"the worker closes, and the client never does": func(t *testing.T, client *net.TCPConn, worker arrival) {
			_ = worker.Close()
			testkit.Check(t, rest(client))
		},
		"the worker ends first, and still listens": func(t *testing.T, client *net.TCPConn, worker arrival) {
			worker.closeWrite()
			testkit.Check(t, rest(client))
			passes(t, client, worker, "last words")
			_ = client.Close()
			testkit.Check(t, rest(worker))
		},
		"the worker answers, and leaves input unread": func(t *testing.T, client *net.TCPConn, worker arrival) {
			_, _ = io.WriteString(client, "ab")
			_, _ = worker.Read(make([]byte, 1))
			_, _ = io.WriteString(worker, "refused")
			_ = worker.Close()
			text, err := io.ReadAll(client)
			same(t, "the answer", err == nil && string(text) == "refused", true)
		},
		"the client resets": func(t *testing.T, client *net.TCPConn, worker arrival) {
			_ = client.SetLinger(0)
			_ = client.Close()
			testkit.Check(t, rest(worker))
		},
		"the peer ends": func(t *testing.T, client *net.TCPConn, worker arrival) {
			worker.at.stop()
			same(t, "the client sees a failure", errors.Is(rest(client), unix.ECONNRESET), true)
			testkit.Check(t, rest(worker))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sick, well := startPair(t)
			client, worker := sick.offer(noteFor("shop.test")), nextAt(well)
			passes(t, client, worker, "hello")
			scene(t, client, worker)
			sick.comesToRest()
			well.comesToRest()
		})
	}
}

func TestASlowReaderHoldsBackItsOwnWriterAlone(t *testing.T) {
	t.Parallel()
	sick, well := startPair(t)
	sick.offer(noteFor("shop.test"))
	worker, written := nextAt(well), 0
	for err := error(nil); err == nil; written++ {
		_ = worker.SetWriteDeadline(time.Now().Add(100 * time.Millisecond))
		_, err = worker.Write(make([]byte, 1<<20))
		same(t, "the links buffer without bound", written > 128, false)
	}
	client := sick.offer(noteFor("shop.test"))
	passes(t, nextAt(well), client, "meanwhile")
}

func TestWhatCannotGoComesBackUnread(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(sick, well *layer, note *handoff.Note){
		"it has been forwarded already": func(_, _ *layer, note *handoff.Note) { note.Peer.Forwarded = true },
		"its tenant is a suspect": func(sick, _ *layer, _ *handoff.Note) {
			sick.Board.Rulings.Write(wire.Rulings{"shop": {State: wire.Suspected, Cells: []int{2}}})
		},
		"the peer's workers have just frozen": func(sick, well *layer, _ *handoff.Note) { sick.setWorkers(true); well.setWorkers(false) },
		"the peer is stopping":                func(sick, well *layer, _ *handoff.Note) { sick.setWorkers(true); well.Board.Draining.Store(true) },
		"the peer has just frozen":            func(sick, well *layer, _ *handoff.Note) { sick.setWorkers(true); well.freeze() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sick, well := startPair(t)
			note := noteFor("shop.test")
			prepare(sick, well, &note)
			client := sick.offer(note)
			_, _ = io.WriteString(client, "first")
			back := nextAt(sick, well)
			same(t, "where it went", back.at.Name, "sick")
			same(t, "it counts as forwarded", back.Peer.Forwarded, true)
			text := make([]byte, 5)
			_, _ = io.ReadFull(back, text)
			same(t, "its input", string(text), "first")
		})
	}
}

func TestAnOfferHasNoEffectUntilItIsCommitted(t *testing.T) {
	t.Parallel()
	sick, well := startPair(t)
	thaw := sick.freeze()
	p := sick.peers["well"]
	thaw()
	lane := sick.propose(p, encodeOffer(noteFor("blog.test")), time.Now().Add(testkit.Patience))
	lane.cut()
	well.comesToRest()
	sick.offer(noteFor("shop.test"))
	same(t, "the first to arrive", string(nextAt(well).Host), "shop.test")
}

func TestPeersAreChosenByHealthZoneAndLoad(t *testing.T) {
	t.Parallel()
	sick, near, nearToo, far := newLayer(t, "sick", "a"), newLayer(t, "near", "a"), newLayer(t, "near-too", "a"), newLayer(t, "far", "b")
	all := []*layer{sick, near, nearToo, far}
	for _, n := range all {
		n.start()
	}
	sick.setWorkers(false)
	join(all...)
	next := func() string {
		client := sick.offer(noteFor("shop.test"))
		worker := nextAt(all...)
		passes(t, client, worker, "counted")
		return worker.at.Name
	}
	order := func() (names string) {
		for _, p := range sick.candidates("shop") {
			names += p.name + " "
		}
		return names
	}
	shardOf := func(n *layer) *board.Worker {
		place, _ := n.places.Try([]byte("shop.test"))
		return n.Board.Workers[place.Shard[0]]
	}
	testkit.Eventually(t, "the other zone comes last", func() bool { return order() == "near near-too far " })
	for _, p := range sick.candidates("shop")[:1] {
		sick.count(p, 1)
		same(t, "the first choice is now the last of its zone", sick.candidates("shop")[1], p)
		sick.count(p, -1)
	}
	shardOf(near).Advice.TroubledUntil.Store(int64(board.Now()) + int64(time.Hour))
	shardOf(nearToo).SetState(board.Down)
	testkit.Eventually(t, "health comes before zone", func() bool { return order() == "far near " })
	far.Board.Steering.Drained.Store(true)
	testkit.Eventually(t, "a drained peer comes last", func() bool { return order() == "near far " })
	far.Board.Steering.Drained.Store(false)
	testkit.Eventually(t, "and first again", func() bool { return order() == "far near " })
	far.Board.Draining.Store(true)
	same(t, "the taker, when the first choice declines", next(), "near")
}

func TestOneTenantGetsHalfOfALink(t *testing.T) {
	t.Parallel()
	sick, well := startPair(t, func(l *link) { l.load.capacity = 4 })
	for i, c := range []struct{ host, at string }{
		{"shop.test", "well"}, {"shop.test", "well"}, {"shop.test", "sick"}, {"blog.test", "well"}, {"blog.test", "well"}, {"blog.test", "sick"},
	} {
		sick.offer(noteFor(c.host))
		if at := nextAt(sick, well).at.Name; at != c.at {
			t.Fatalf("connection %d went to %s", i, at)
		}
	}
}

func TestADrainingLinkFinishesWhatItCarries(t *testing.T) {
	t.Parallel()
	sick, well := startPair(t, func(l *link) { l.DrainTimeout = time.Minute })
	client, worker := sick.offer(noteFor("shop.test")), nextAt(well)
	old := *well
	old.drain()
	testkit.Eventually(t, "the listener is closed", func() bool {
		conn, err := net.Dial("tcp", old.address)
		return err != nil || conn.Close() != nil
	})
	testkit.Eventually(t, "it says so", func() bool { return well.self.State() == board.Draining })
	well.start() // on a port that nobody has been told
	second, successor := sick.offer(noteFor("shop.test")), nextAt(well)
	passes(t, second, successor, "by the successor")
	passes(t, client, worker, "by the old link")
	for _, conn := range []net.Conn{client, worker, second, successor} {
		_ = conn.Close()
	}
	testkit.Receive(t, "the old link's end", old.ended)
}

func FuzzParseOffer(f *testing.F) {
	f.Add(encodeOffer(noteFor("shop.test")))
	f.Add(encodeOffer(noteFor("../seed")))
	f.Add(encodeOffer(handoff.Note{Kind: handoff.Idle, Host: []byte("A.test."), Buffered: []byte("a.test")}))
	f.Fuzz(func(t *testing.T, payload []byte) {
		note, ok := parseOffer(payload)
		if !ok {
			return
		}
		if note.Ticket != 0 || !note.Peer.Forwarded || len(note.Host) == 0 || bytes.ContainsAny(note.Host, "/\x00") || len(note.Append(nil)) > handoff.MaxSize {
			t.Fatalf("ingress would get %+v", note)
		}
		if again, ok := parseOffer(encodeOffer(note)); !ok || !bytes.Equal(again.Append(nil), note.Append(nil)) {
			t.Fatalf("%+v became %+v", note, again)
		}
	})
}
