package uplink

import (
	"context"
	"crypto/sha256"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// A token that control has vouched for is taken without asking for askEvery, and
	// while control cannot be asked, for trustAlone.
	askEvery   = 5 * time.Second
	trustAlone = time.Hour
	// Control has askTimeout to answer, and recheckTimeout for a token that is remembered.
	askTimeout     = 5 * time.Second
	recheckTimeout = time.Second
	// maxGuests bounds the tokens that are remembered.
	maxGuests = 256
)

// guests are the tokens that control has vouched for, by their hashes.
type guests struct {
	mu    sync.Mutex
	known map[[sha256.Size]byte]guest
}

type guest struct {
	wire.Token
	vouched, asked time.Time
}

func (g guest) usable() bool {
	return time.Since(g.vouched) < trustAlone && (g.Expires.IsZero() || time.Now().Before(g.Expires))
}

// Scope returns what control says that a token may do, and "" for one that it does
// not know. An error means that control cannot be asked, and has not said lately.
func (l *Link) Scope(ctx context.Context, token string) (wire.Scope, error) {
	key := sha256.Sum256([]byte(token))
	g := l.guests.get(key)
	if g.usable() && time.Since(g.asked) < askEvery {
		return g.Scope, nil
	}
	limit := askTimeout
	if g.usable() {
		limit = recheckTimeout
	}
	asking, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	answer, err := l.join.As(token).Whoami(asking)
	switch {
	case err == nil:
		g = guest{Token: *answer, vouched: time.Now()}
	case denied(err):
		l.guests.forget(key)
		return "", nil
	case !g.usable() || ctx.Err() != nil:
		return "", err
	}
	g.asked = time.Now()
	l.guests.put(key, g)
	return g.Scope, nil
}

func (gs *guests) get(key [sha256.Size]byte) guest {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	return gs.known[key]
}

func (gs *guests) forget(key [sha256.Size]byte) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	delete(gs.known, key)
}

// put makes room, if need be, by forgetting the token that was asked about longest ago.
func (gs *guests) put(key [sha256.Size]byte, g guest) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	if gs.known == nil {
		gs.known = map[[sha256.Size]byte]guest{}
	}
	if gs.known[key] = g; len(gs.known) > maxGuests {
		oldest := key
		for other, candidate := range gs.known {
			if candidate.asked.Before(gs.known[oldest].asked) {
				oldest = other
			}
		}
		delete(gs.known, oldest)
	}
}
