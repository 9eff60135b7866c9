package census

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"net"
	"os"
	"time"

	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/tally"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// The agent holds so many bytes of counts for control, and so many origins' news.
	agentRoom    = 64 << 20
	agentOrigins = 1 << 15
	// With every byte escaped, a batch of batchSize is still within wire.MaxTrafficBatchBytes.
	batchSize = 512 << 10
	// The agent waits gatherFor for the other workers' parcels of a second. Once it has sent
	// all, or has failed, it rests for batchGap.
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
	listener, err := desk(child, os.Getpid()).Open(func(conn net.Conn) { r.receive(ctx, conn) })
	if err != nil {
		child.Logger.Error("tenants' traffic cannot be reported", "error", err)
		return
	}
	defer listener.Close()
	r.forward(ctx, child.Name, control)
}

// receive reads one worker's parcels. Hanging up when ctx ends has it keep the rest for the next agent.
func (r *Relay) receive(ctx context.Context, conn net.Conn) {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	for lines := bufio.NewReader(conn); ; {
		var p parcel
		if line, err := lines.ReadBytes('\n'); err != nil || json.Unmarshal(line, &p) != nil {
			return
		}
		for _, news := range p.Origins {
			r.Origins.Add(news)
		}
		for _, t := range p.Tenants {
			r.pile.Add(t)
		}
	}
}

// forward sends each batch until control has answered, and goes on for a moment after ctx has ended.
func (r *Relay) forward(ctx context.Context, name string, control Control) {
	sending, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(farewell, cancel) })()
	batch := wire.TrafficBatch{Node: name, Sender: rand.Text()}
	for sending.Err() == nil && r.await(ctx) {
		batch.Number, batch.Tenants = batch.Number+1, r.pile.Take(batchSize, batchSize)
		last := r.pile.Len() == 0
		for batch.Sent = time.Now(); !wire.Settled(control.SendTraffic(sending, batch)); batch.Sent = time.Now() {
			if !pace.Sleep(ctx, batchGap) {
				return
			}
		}
		if batch.Tenants = nil; last {
			pace.Sleep(ctx, batchGap)
		}
	}
}

// await reports whether there is something to send. There is not, only once ctx has ended.
func (r *Relay) await(ctx context.Context) bool {
	for r.pile.Len() == 0 && ctx.Err() == nil {
		select {
		case <-r.pile.Filled:
			pace.Sleep(ctx, gatherFor)
		case <-ctx.Done():
		}
	}
	return r.pile.Len() > 0
}
