package edge

import (
	"slices"
	"sync/atomic"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/share"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// shares is a Server's part of fair sharing.
type shares struct {
	ledger *share.Ledger
	// orders is nil but in a cell. ordered is the version of them that was last acted on.
	orders  *board.Follower[wire.Rulings]
	ordered atomic.Uint32
}

func (s *Server) openLedger() {
	if s.Board == nil {
		s.ledger = share.NewLedger(share.MeansOf(1), nil)
		return
	}
	s.ledger = share.NewLedger(share.MeansOf(len(s.Board.Workers)), &s.Board.Quotas)
	if s.Self.Load.MemoryLimit.Store(0); s.Seat >= len(s.Board.Workers) {
		s.orders = board.Follow[wire.Rulings](&s.Board.Rulings)
	}
}

// allowance is a Tenant's.
type allowance struct {
	// limits is nil where there are none, and account until the tenant first has work.
	limits  *share.Limits
	account atomic.Pointer[share.Account]
}

func limitsOf(img *image.Image) *share.Limits {
	limits := share.Limits{RequestsPerSecond: int(img.RequestsPerSecond()), Connections: int(img.Connections()), Memory: img.Memory()}
	if limits == (share.Limits{}) {
		return nil
	}
	return new(limits)
}

// accountOf returns a tenant's account, under the limits of this version.
func (s *Server) accountOf(t *Tenant) *share.Account {
	account := t.account.Load()
	first := account == nil
	if first {
		account = s.ledger.Account(t.name)
		if t.account.Store(account); t.network != nil {
			t.network.Join(s.ledger)
		}
	}
	if account.SetLimits(t.limits); s.orders != nil {
		s.showMemoryLimit(t, first)
	}
	return account
}

// showMemoryLimit tells the guard the limit of a cell's one tenant.
func (s *Server) showMemoryLimit(t *Tenant, changed bool) {
	rulings, version := s.orders.Latest()
	if !changed && s.ordered.Load() == version || s.Self.Succeeded() {
		return
	}
	s.ordered.Store(version)
	var limit int64
	for name, ruling := range *rulings {
		if !slices.Contains(ruling.Cells, s.Seat) {
			continue
		}
		if name != t.name {
			limit = 0
			break
		}
		limit = t.image.Memory()
	}
	s.Self.Load.MemoryLimit.Store(limit)
}
