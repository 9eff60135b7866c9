// Package hub is the process at a node's end of all tunnels. It needs the board and the
// node's disk, and neither the supervisor, the agent nor control.
//
// Everything comes to its desk. Ingress brings the sockets of those who call as connectors,
// and workers, cells and the agent ask for connections to origins, which it relays. It holds
// no listener, so one hub succeeds another with nothing handed over: the old one tells its
// connectors to dial again, and finishes with what it carries.
package hub

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/grants"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/tunnel"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// tick is the hub's only timer while it is idle.
	tick = 250 * time.Millisecond
	// showTicks is how many pass between two lists of many tunnels.
	showTicks = 8
	// lookEvery is how often it first looks whether it has drained.
	lookEvery = 5 * time.Millisecond
)

type hub struct {
	*node.Child
	self    *board.Process
	shared  *board.Tunnels
	tunnels *tunnel.Hub

	door                door
	streams, connectors shares
}

// Run serves until ctx ends, and then finishes with the connections that it carries.
func Run(ctx context.Context, child *node.Child) (err error) {
	h := &hub{Child: child, self: child.On(child.Board), shared: &child.Board.Tunnels}
	h.divide(descriptors())
	book := grants.Open(child.Data, h.shared)
	h.tunnels, err = tunnel.NewHub(tunnel.HubOptions{Key: grants.Key(child.Seed), Authority: book.Authority, Logger: child.Logger, Changed: h.changed})
	if err != nil {
		return err
	}
	defer h.tunnels.Close()
	desk, err := node.Desk{Seed: child.Seed, PID: os.Getpid()}.Open(h.answer)
	if err != nil {
		return fmt.Errorf("opening the hub's desk: %w", err)
	}
	defer desk.Close()

	// A token can be revoked while the hub drains.
	life, end := context.WithCancel(context.Background())
	defer end()
	go book.Watch(life, h.tunnels.Review)
	h.beat(true)
	h.self.SetState(board.Running)
	go h.keepTime(life)

	<-ctx.Done()
	h.drain()
	return nil
}

func (h *hub) answer(conn net.Conn) {
	var purpose [1]byte
	if _, err := io.ReadFull(conn, purpose[:]); err != nil {
		return
	}
	switch purpose[0] {
	case node.HubCallers:
		h.takeCallers(conn.(*net.UnixConn))
	case node.HubStream:
		h.carry(conn.(*net.UnixConn))
	}
}

// changed has workers give up their idle connections through a tunnel.
func (h *hub) changed(name tunnel.Name) { h.shared.Changes(name.Tenant, name.Tunnel).Add(1) }

func (h *hub) keepTime(life context.Context) {
	for ticks := 1; pace.Sleep(life, pace.Until(tick)); ticks++ {
		h.door.refill()
		// A list of thousands is not worth making so often.
		h.beat(ticks%showTicks == 0 || h.connectors.total() <= wire.MaxNodeTunnels)
	}
}

// drain sends connectors to the next hub. It goes on opening connections for workers that have
// no other hub, as an earlier supervisor's have not.
func (h *hub) drain() {
	h.self.SetState(board.Draining)
	h.door.shut()
	h.tunnels.Dismiss()
	for began := time.Now(); time.Since(began) < h.DrainTimeout; time.Sleep(min(lookEvery+time.Since(began)/8, tick)) {
		needed := !h.self.Succeeded() && h.shared.Wanted.Load() && h.Board.Serves(board.Now())
		if !needed && h.streams.total() == 0 {
			return
		}
	}
}
