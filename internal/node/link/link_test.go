package link

import (
	"bytes"
	"crypto/ed25519"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

func TestHealthFollowsTheBoard(t *testing.T) {
	t.Parallel()
	a, b := startPair(t)
	b.comesToFind(a, false)
	a.comesToFind(b, true)
	same(t, "the seed", bytes.Equal(a.sees(b).Seed, b.Seed), true)
	ingress := node.Service{Role: node.Ingress}.On(b.Board)
	ingress.Alive.Store(int64(board.Now()) - int64(time.Minute))
	a.comesToFind(b, false)
	ingress.Alive.Store(0)
	a.comesToFind(b, true)
	thaw := b.freeze()
	a.comesToFind(b, false)
	thaw()
	a.comesToFind(b, true)

	version := a.Board.Peers.Version()
	a.mu.Lock()
	a.changed()
	a.mu.Unlock()
	alive := a.self.Alive.Load()
	testkit.Eventually(t, "the link shows life", func() bool { return a.self.Alive.Load() > alive })
	same(t, "the bulletin's version, with no change", a.Board.Peers.Version(), version)
}

func TestTestimonyOutlastsItsNodeForAWhile(t *testing.T) {
	t.Parallel()
	a, b, stuck := newLayer(t, "a", ""), newLayer(t, "b", ""), newLayer(t, "stuck", "")
	b.child.Board.Testimony.Write("before the link")
	for _, n := range []*layer{a, b, stuck} {
		n.start()
	}
	join(a, b, stuck)
	a.comesToHear(b, `"before the link"`)
	stuck.freeze()
	long := strings.Repeat("x", 400<<10)
	for _, testimony := range []string{long + "1", long + "2", long + "3", "last"} {
		b.Board.Testimony.Write(testimony)
		a.comesToHear(b, `"`+testimony+`"`)
	}
	testkit.Eventually(t, "the shards are saved", func() bool { return len(a.folder.Layers()) == 2 })
	b.stop()
	a.stop()
	a.start()
	same(t, "the testimony after a restart", a.hearsay(b), `"last"`)
	same(t, "the seed after a restart", bytes.Equal(a.sees(b).Seed, b.Seed), true)
	for range goneTicks {
		a.agePeers()
	}
	a.comesToHear(b, "")

	files, _ := filepath.Glob(filepath.Join(string(a.folder), "[a-z]*"))
	for _, file := range files {
		info, err := os.Stat(file)
		testkit.Check(t, err)
		same(t, "the mode of "+file, info.Mode(), 0o600)
	}
}

func TestHearsayLeavesOutTheLongestUntilItFits(t *testing.T) {
	t.Parallel()
	text := func(size int) json.RawMessage { return json.RawMessage(`"` + strings.Repeat("x", size) + `"`) }
	left := updateHearsay(new(board.Bulletin), map[string]json.RawMessage{"a": text(10), "b": text(400 << 10), "c": text(300 << 10)})
	same(t, "left out", strings.Join(left, " "), "b")
}

func TestANodeThatIsNoLongerListedIsCutOff(t *testing.T) {
	t.Parallel()
	sick, well := startPair(t)
	sick.Board.Testimony.Write("guilty")
	well.comesToHear(sick, `"guilty"`)
	client := sick.offer(noteFor("shop.test"))
	passes(t, client, nextAt(well), "hello")
	well.learn()
	well.comesToHear(sick, "")
	sick.comesToFind(well, false)
	sick.comesToRest()
	same(t, "its entry", well.sees(sick).Name, "")
}

// watches reports whether a layer tells its health to a caller.
func (n *layer) watches(config *tls.Config, h hello) bool {
	conn, err := tls.Dial("tcp", n.address, config)
	if err != nil {
		return false
	}
	ln := &line{Conn: conn}
	defer ln.cut()
	_ = ln.SetDeadline(time.Now().Add(testkit.Patience))
	greeting, _ := json.Marshal(h)
	_, _ = ln.send(frameHello, greeting), ln.send(frameWatch, nil)
	k, _, err := ln.receive(board.MaxBulletinSize)
	same(n.t, "the caller is left waiting", errors.Is(err, os.ErrDeadlineExceeded), false)
	return k == frameHealth
}

func TestOnlyTheSitesNodesAreAnswered(t *testing.T) {
	t.Parallel()
	a, b := startPair(t)
	_, key, _ := ed25519.GenerateKey(nil)
	stranger, err := identityOf(key)
	testkit.Check(t, err)
	borrowed := identity{tls.Certificate{Certificate: a.identity.certificate.Certificate, PrivateKey: key}}
	trustB, right := pinned(b.member().PeerKey), hello{Site: "here", From: "sick", To: "well"}
	old := a.identity.config(trustB)
	old.MinVersion, old.MaxVersion = tls.VersionTLS12, tls.VersionTLS12
	for name, c := range map[string]struct {
		config *tls.Config
		hello  hello
	}{
		"no certificate":                {&tls.Config{InsecureSkipVerify: true}, right},
		"a stranger's key":              {stranger.config(trustB), right},
		"a certificate without its key": {borrowed.config(trustB), right},
		"TLS 1.2":                       {old, right},
		"another site":                  {a.identity.config(trustB), hello{Site: "there", From: "sick", To: "well"}},
		"another's name":                {a.identity.config(trustB), hello{Site: "here", From: "well", To: "well"}},
		"a call for another":            {a.identity.config(trustB), hello{Site: "here", From: "sick", To: "other"}},
		"an answer with the wrong key":  {a.identity.config(pinned(a.member().PeerKey)), right},
	} {
		same(t, name, b.watches(c.config, c.hello), false)
	}
	same(t, "a member", b.watches(a.identity.config(trustB), right), true)
}

func TestIdleCallersLockNoPeerOut(t *testing.T) {
	t.Parallel()
	a, b := startPair(t)
	var first net.Conn
	for i := range maxCallers + 8 {
		conn, err := net.Dial("tcp", b.address)
		testkit.Check(t, err)
		defer conn.Close()
		if i == 0 {
			first = conn
		}
	}
	client := a.offer(noteFor("shop.test"))
	passes(t, client, nextAt(b), "through the crowd")
	_ = first.SetDeadline(time.Now().Add(testkit.Patience))
	_, err := first.Read(make([]byte, 1))
	same(t, "the oldest caller's fate", err, io.EOF)
}

func TestTheDoorFavoursFamiliarAndLoneAddresses(t *testing.T) {
	t.Parallel()
	var d door
	from := func(address string) *caller {
		conn, _ := net.Pipe()
		return &caller{Conn: conn, from: netip.MustParseAddr(address)}
	}
	lone, entered := from("192.0.2.1"), 0
	d.enter(lone, true)
	for range 2 * maxCallers {
		if d.enter(from("192.0.2.2"), false) {
			entered++
		}
		d.enter(from("192.0.2.3"), true)
	}
	same(t, "unfamiliar callers in a tick", entered, unfamiliarPerTick)
	same(t, "callers", len(d.callers), maxCallers)
	same(t, "the oldest", d.callers[0], lone)
}

func FuzzParseHealth(f *testing.F) {
	f.Add([]byte(`{"seed": "AAAA", "shard_size": 2, "workers": "AAEC"}`))
	f.Fuzz(func(t *testing.T, payload []byte) {
		if h, ok := parseHealth(payload); ok && h.gradeFor("shop") != unfit && !h.usable() {
			t.Fatalf("%+v serves a tenant, and is not usable", h)
		}
	})
}
