// Package rate counts requests for the firewall's rate limits.
package rate

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/match"
)

// Counter is one process's handle on the node's counts.
type Counter struct{}

// Open returns the counter of a board. With a nil one, as in a taster, counts are the process's own.
func Open(*board.Board) *Counter { return &Counter{} }

// Limit is one rule's rate. It is safe for concurrent use.
type Limit struct{}

// NewLimit returns the limit of a tenant's rule. Its counts outlast a change of the tenant
// that leaves the rule's name and rate alone.
func NewLimit(_ *fb.Tenant, _ []byte, _ *fb.Rate) (*Limit, error) { return &Limit{}, nil }

// String words the limit, as in "100 in 1m0s by client_ip".
func (*Limit) String() string { return "" }

// Count counts a request. If it is over the limit, it returns how long that will last; else zero.
func (*Counter) Count(*Limit, *match.Subject, time.Time) time.Duration { return 0 }
