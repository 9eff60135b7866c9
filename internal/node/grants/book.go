package grants

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/tunnel"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// lookEvery is the longest that Watch takes to see an expiry.
	lookEvery = 500 * time.Millisecond
	// reviewGap lets a run of changes share a review.
	reviewGap = 200 * time.Millisecond
)

var errRefused = errors.New("the token opens no tunnel")

// Book checks tokens for a hub. It reads a shelf when it is first needed, and is safe for concurrent use.
type Book struct {
	folder folder
	board  *board.Tunnels

	mu      sync.Mutex
	shelves [wire.Shelves]struct {
		copied
		// current says that the copy was right when the board's count was seen.
		current bool
		seen    uint32
	}
	// expiry is the first of the tokens that have been accepted since the last review, or zero.
	expiry time.Time
}

// Open returns the book of a data folder.
func Open(data string, b *board.Tunnels) *Book { return &Book{folder: in(data), board: b} }

// Authority is a tunnel.Authority.
func (b *Book) Authority(token string) (tunnel.Name, error) {
	digest := sha256.Sum256([]byte(token))
	b.mu.Lock()
	defer b.mu.Unlock()
	shelf := &b.shelves[digest[0]]
	if count := b.board.Grants.Load(); !shelf.current || shelf.seen != count {
		err := b.folder.refresh(&shelf.copied, digest[0])
		shelf.current, shelf.seen = err == nil, count
	}
	i := slices.IndexFunc(shelf.Grants, func(g wire.Grant) bool { return bytes.Equal(g.Digest, digest[:]) })
	if i < 0 {
		return tunnel.Name{}, errRefused
	}
	grant := &shelf.Grants[i]
	if !grant.Expires.IsZero() {
		if !time.Now().Before(grant.Expires) {
			return tunnel.Name{}, errRefused
		}
		if b.expiry.IsZero() || grant.Expires.Before(b.expiry) {
			b.expiry = grant.Expires
		}
	}
	return tunnel.Name{Tenant: grant.Tenant, Tunnel: grant.Tunnel, Lineage: grant.Lineage}, nil
}

// Watch calls review whenever a token that was accepted may have ended, until ctx does.
// review must ask the Authority about every token that is in use.
func (b *Book) Watch(ctx context.Context, review func()) {
	for seen := uint32(0); ctx.Err() == nil; b.board.AwaitGrants(seen, lookEvery) {
		if count := b.board.Grants.Load(); b.takeExpiry() || count != seen {
			seen = count
			review()
			pace.Sleep(ctx, reviewGap)
		}
	}
}

// takeExpiry reports whether an accepted token has expired since it last did.
func (b *Book) takeExpiry() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	expired := !b.expiry.IsZero() && !time.Now().Before(b.expiry)
	if expired {
		b.expiry = time.Time{}
	}
	return expired
}
