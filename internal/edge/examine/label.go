package examine

import (
	"context"
	"runtime/pprof"
)

// The keys of a goroutine's labels.
const (
	tenantKey    = "tenant"
	handshakeKey = "handshake"
)

// Label says whose work a goroutine does. The nil Label is nobody's.
type Label struct {
	tenant    string
	handshake bool
	labels    context.Context
}

// NewLabel returns the label of a tenant's handshakes, or of all its other work.
func NewLabel(tenant string, handshake bool) *Label {
	set := pprof.Labels(tenantKey, tenant)
	if handshake {
		set = pprof.Labels(tenantKey, tenant, handshakeKey, "yes")
	}
	return &Label{tenant: tenant, handshake: handshake, labels: pprof.WithLabels(context.Background(), set)}
}

// Wear puts the label on the calling goroutine, and on those that it starts from now on.
func (l *Label) Wear() {
	if l == nil {
		pprof.SetGoroutineLabels(context.Background())
	} else {
		pprof.SetGoroutineLabels(l.labels)
	}
}

// Unlabel makes the calling goroutine nobody's.
func Unlabel() { (*Label)(nil).Wear() }
