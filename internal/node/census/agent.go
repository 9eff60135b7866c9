package census

import (
	"context"
	"crypto/rand"
	"net"
	"os"
	"time"

	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/chute"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/tally"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// The agent holds so many bytes of counts for control, and so many origins' news.
	agentRoom    = 64 << 20
	agentOrigins = 1 << 15
	// The agent waits gatherFor for the other workers' parcels of a second. Once it has sent
	// all, it rests for batchGap.
	gatherFor = 100 * time.Millisecond
	batchGap  = 1500 * time.Millisecond
)

// Control is where the agent sends counts.
type Control interface {
	SendTraffic(ctx context.Context, batch wire.TrafficBatch) error
}

// Relay is the agent's part.
type Relay struct {
	pile *tally.Pile
	// Origins is what the workers have found.
	Origins *tally.OriginLog
}

// NewRelay returns one that is not yet running.
func NewRelay() *Relay {
	return &Relay{pile: tally.NewPile(agentRoom), Origins: tally.NewOriginLog(agentOrigins)}
}

// Run passes the workers' counts to control until ctx ends.
func (r *Relay) Run(ctx context.Context, child *node.Child, control Control) {
	listener, err := node.Desk{Seed: child.Seed, PID: os.Getpid(), Name: desk}.Open(func(conn net.Conn) { r.receive(ctx, conn) })
	if err != nil {
		child.Logger.Error("tenants' traffic cannot be reported", "error", err)
		return
	}
	defer listener.Close()
	r.forward(ctx, child.Name, control)
}

func (r *Relay) receive(ctx context.Context, conn net.Conn) {
	chute.Receive(ctx, conn, func(p Parcel) {
		for _, news := range p.Origins {
			r.Origins.Add(news)
		}
		for _, t := range p.Tenants {
			r.pile.Add(t)
		}
	})
}

// forward numbers the batches, so that control need only remember the highest.
func (r *Relay) forward(ctx context.Context, name string, control Control) {
	sender, number, latest := rand.Text(), uint64(0), ""
	chute.Forward(ctx, &outbox{pile: r.pile}, func(ctx context.Context, id string, tallies []wire.TenantTally) error {
		if id != latest {
			number, latest = number+1, id
		}
		return control.SendTraffic(ctx, wire.TrafficBatch{Node: name, Sender: sender, Number: number, Sent: time.Now(), Tenants: tallies})
	})
}

// outbox is the agent's pile as a chute.Source.
type outbox struct {
	pile *tally.Pile
	// due is when the next batch may go.
	due time.Time
}

func (o *outbox) Await(ctx context.Context) bool {
	pace.Sleep(ctx, time.Until(o.due))
	for o.pile.Len() == 0 && ctx.Err() == nil {
		select {
		case <-o.pile.Filled:
			pace.Sleep(ctx, gatherFor)
		case <-ctx.Done():
		}
	}
	return o.pile.Len() > 0
}

func (o *outbox) Take(size int) []wire.TenantTally {
	taken := o.pile.Take(size)
	if o.pile.Len() == 0 {
		o.due = time.Now().Add(batchGap)
	}
	return taken
}
