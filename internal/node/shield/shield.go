package shield

import (
	"context"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Shield runs in the agent. It is safe for concurrent use.
type Shield struct{}

// New is the first thing that an agent does, before it reads any image: if the
// agent has been crashing since a change, New undoes that change. The shield holds
// writing while it writes to the store.
func New(child *node.Child, tenants *store.Store, writing sync.Locker) *Shield { return &Shield{} }

// Run watches until ctx ends. It calls news when it has something to report at once.
func (s *Shield) Run(ctx context.Context, news func()) {}

// Configure gives the shield the Bake and Soak of the latest page of the feed.
func (s *Shield) Configure(bake, soak time.Duration) {}

// Handling records on the board that the agent is working on a release, until done
// is called. If the agent keeps dying there, the shield comes to refuse that release.
func (s *Shield) Handling(release wire.TenantRelease) (done func()) { return func() {} }

// Committing is called, with writing held, just before these releases begin to serve.
func (s *Shield) Committing(releases []wire.TenantRelease) {}

// Refuses returns the failure of a release that the shield has taken out, and that
// control has yet to hear of. The agent must not put such a release back.
func (s *Shield) Refuses(release wire.TenantRelease) (wire.Failure, bool) {
	return wire.Failure{}, false
}

// Judge runs the gates now, and appends to the report's Failures, Holding, Soaked,
// Used and Notices. Call heard once control has answered that report. The caller
// must not hold writing.
func (s *Shield) Judge(report *wire.Report) (heard func()) { return func() {} }

// Notices returns the shield's latest actions on the node whose store this is,
// newest first. Any process may call it.
func Notices(tenants *store.Store) []string { return nil }
