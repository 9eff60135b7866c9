package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/control/api"
	"github.com/bulkhead/bulkhead/internal/control/follow"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/agent"
	"github.com/bulkhead/bulkhead/internal/node/hub"
	"github.com/bulkhead/bulkhead/internal/node/ingress"
	"github.com/bulkhead/bulkhead/internal/node/inspect"
	"github.com/bulkhead/bulkhead/internal/node/link"
	"github.com/bulkhead/bulkhead/internal/node/taster"
	"github.com/bulkhead/bulkhead/internal/node/worker"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func (r *roleCommand) Run(con *console) error {
	if node.Role(r.Role) == node.Taster {
		return taster.Main()
	}
	ctx, child, err := node.Join(node.Service{Role: node.Role(r.Role), Index: r.Index})
	if err != nil {
		return err
	}
	switch child.Role {
	case node.Control:
		go node.ReleaseAfterBursts(ctx)
		return runControl(ctx, child, con)
	case node.Agent:
		go node.ReleaseAfterBursts(ctx)
		if child.AdminRole() == node.Agent {
			return runFleetAgent(ctx, child, con)
		}
		client, err := wire.NewClient(reachable(child.Admin.Bound).String(), child.FeedToken)
		if err != nil {
			return err
		}
		return agent.Run(ctx, child, client.Direct())
	case node.Ingress:
		return ingress.Run(ctx, child)
	case node.Link:
		return link.Run(ctx, child)
	case node.Hub:
		return hub.Run(ctx, child)
	default:
		return worker.Run(ctx, child)
	}
}

// reachable returns an address by which this machine reaches one of its own listeners.
func reachable(listener netip.AddrPort) netip.AddrPort {
	if listener.Addr().IsUnspecified() {
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), listener.Port())
	}
	return listener
}

// runControl is the one place where control and the node of `run` are joined.
func runControl(ctx context.Context, child *node.Child, con *console) error {
	listener, err := inheritedAdmin()
	if err != nil {
		return err
	}
	flags := controlFlags{Database: os.Getenv(databaseVariable)}
	if err := json.Unmarshal(child.Settings, &flags); err != nil {
		return fmt.Errorf("reading control's settings: %w", err)
	}
	flags.ownHTTP, flags.ownHTTPS = child.HTTP.Bound.Port(), child.HTTPS.Bound.Port()
	flags.dnsServer = child.Resolver
	plane, err := flags.open(ctx, child.Data, child.Admin.Flag, false, child.Logger)
	if err != nil {
		return err
	}
	local := inspect.New(child)
	child.On(child.Board).SetState(board.Running)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return plane.serve(ctx, listener, api.Options{Node: local, Collectors: []prometheus.Collector{local.Collector()}, NodeToken: child.FeedToken})
	})
	group.Go(func() error {
		return follow.Run(ctx, follow.Options{
			Paths: child.Paths, Control: plane.Service, Logger: child.Logger, Problems: con.err, Settled: plane.Settle,
			Troubled: plane.SetFileProblems,
		})
	})
	if isFirst(child) {
		go greet(ctx, child, plane.Service, con)
	}
	return errors.Join(group.Wait(), plane.Close())
}

// isFirst reports whether a child began with its node, and not after a crash or for an upgrade.
func isFirst(child *node.Child) bool {
	return child.On(child.Board).Restarts.Load() == 0 && !child.Board.Orders.Request.Read(new(wire.Order))
}
