package grants

import (
	"context"
	"crypto/sha256"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/tunnel"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// rig is a node whose control is the test.
type rig struct {
	*testing.T
	data     string
	board    board.Tunnels
	book     *Book
	requests chan wire.GrantRequest
	pages    chan []wire.Shelf
	// lost says that control has revoked nothing.
	lost atomic.Bool
}

func (r *rig) Grants(ctx context.Context, request wire.GrantRequest, _ time.Duration) (*wire.Grants, error) {
	if len(request.Strays) > 0 && r.lost.Load() {
		return &wire.Grants{Kept: request.Strays}, nil
	} else if len(request.Strays) > 0 {
		return new(wire.Grants), nil
	}
	select {
	case r.requests <- request:
	case <-ctx.Done():
	}
	select {
	case shelves := <-r.pages:
		return &wire.Grants{Shelves: shelves}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func start(t *testing.T) *rig {
	t.Parallel()
	r := &rig{T: t, data: t.TempDir(), requests: make(chan wire.GrantRequest), pages: make(chan []wire.Shelf)}
	r.book = Open(r.data, &r.board)
	go Follow(t.Context(), r, r.data, &r.board, slog.New(slog.DiscardHandler))
	<-r.requests
	return r
}

// send answers the agent, and returns the stamps of its next request.
func (r *rig) send(shelves ...wire.Shelf) map[uint8]int64 {
	r.pages <- shelves
	return (<-r.requests).Stamps
}

func (r *rig) opens(token string) bool {
	_, err := r.book.Authority(token)
	return err == nil
}

func shelfWith(token string, stamp int64, expires time.Time) wire.Shelf {
	digest := sha256.Sum256([]byte(token))
	return wire.Shelf{Number: digest[0], Stamp: stamp, Grants: []wire.Grant{{Digest: digest[:], Tenant: "shop", Tunnel: "office", Lineage: 3, Expires: expires}}}
}

// neighbour returns a shelf in the place of another, without its token.
func neighbour(of wire.Shelf) wire.Shelf {
	return wire.Shelf{Number: of.Number, Stamp: of.Stamp + 1, Grants: []wire.Grant{{Digest: []byte{of.Number}}}}
}

func TestGrantsComeAndGo(t *testing.T) {
	r := start(t)
	if r.opens("a") || Any(r.data) {
		t.Fatal("a new node has a grant")
	}
	shelf := shelfWith("a", 7, time.Time{})
	if stamps := r.send(shelf); stamps[shelf.Number] != 7 || !r.opens("a") || r.opens("b") || !Any(r.data) {
		t.Fatalf("after a grant, the stamps are %v", stamps)
	}
	if name, _ := Open(r.data, new(board.Tunnels)).Authority("a"); name != (tunnel.Name{Tenant: "shop", Tunnel: "office", Lineage: 3}) {
		t.Errorf("after a restart, it opens %+v", name)
	}
	if r.send(neighbour(shelf)); r.opens("a") {
		t.Error("a revoked token opens")
	}
	if stamps := r.send(wire.Shelf{Number: shelf.Number}); len(stamps) > 0 || Any(r.data) {
		t.Errorf("with no grants left, the stamps are %v", stamps)
	}
}

func TestGrantOutlastsALostControl(t *testing.T) {
	r, shelf, outlived := start(t), shelfWith("a", 7, time.Time{}), shelfWith("b", 7, time.Time{})
	outlived.Grants[0].Outlived = true
	r.send(shelf, outlived)
	r.lost.Store(true)
	if stamps := r.send(wire.Shelf{Number: shelf.Number}, wire.Shelf{Number: outlived.Number}); !r.opens("a") || r.opens("b") || stamps[shelf.Number] != provisional {
		t.Errorf("a opens: %v, and b: %v; the stamps are %v", r.opens("a"), r.opens("b"), stamps)
	}
}

func TestDamagedShelfIsAskedForAgain(t *testing.T) {
	r, shelf := start(t), shelfWith("a", 7, time.Time{})
	r.send(shelf)
	testkit.Check(t, os.WriteFile(in(r.data).path(shelf.Number), []byte(`{"number`), 0o600))
	if stamps := r.send(); stamps[shelf.Number] != damaged || r.opens("a") {
		t.Errorf("the stamps are %v", stamps)
	}
	if r.send(shelf); !r.opens("a") {
		t.Error("it was not mended")
	}
}

func TestRevocationNeedsNoRoomOnTheDisk(t *testing.T) {
	r, shelf := start(t), shelfWith("a", 7, time.Time{})
	r.send(shelf)
	testkit.Check(t, os.Mkdir(filepath.Join(string(in(r.data)), "draft"), 0o700))
	if r.send(shelfWith("a", 8, time.Time{})); !r.opens("a") {
		t.Error("a change that revokes nothing ended the token")
	}
	if r.send(neighbour(shelf)); r.opens("a") {
		t.Error("a revoked token opens")
	}
}

func TestWatchSeesRevocationAndExpiry(t *testing.T) {
	r, lasting := start(t), shelfWith("a", 7, time.Time{})
	r.send(lasting, shelfWith("b", 7, time.Now().Add(time.Second)))
	open := make(chan [2]bool, 64)
	go r.book.Watch(t.Context(), func() { open <- [2]bool{r.opens("a"), r.opens("b")} })
	for <-open != [2]bool{true, false} {
		t.Log("b has yet to expire")
	}
	r.send(wire.Shelf{Number: lasting.Number})
	if got := <-open; got[0] {
		t.Error("the review came before the revocation")
	}
}
