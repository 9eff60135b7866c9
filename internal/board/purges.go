package board

import (
	"hash/crc32"
	"sync/atomic"
)

// Purges tells workers that a tenant has been purged. Package purge has the rules.
type Purges struct {
	// All moves after any tenant's record may have changed.
	All atomic.Uint32
	// Vouched says that the node has caught up on purges since it started, or cannot.
	Vouched atomic.Bool
	// Unrecorded says that the disk lacks a purge, so that no record is to be trusted.
	Unrecorded atomic.Bool
	// Opened is the Time at which the first worker or agent started.
	Opened  atomic.Int64
	tenants [1 << 14]atomic.Uint32
}

// Of returns the counter that moves after a tenant's record has changed. Tenants may
// share one, which costs the others a needless look at theirs.
func (p *Purges) Of(tenant string) *atomic.Uint32 {
	return &p.tenants[crc32.ChecksumIEEE([]byte(tenant))%uint32(len(p.tenants))]
}
