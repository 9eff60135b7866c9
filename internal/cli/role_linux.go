package cli

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/control/api"
	"github.com/bulkhead/bulkhead/internal/control/follow"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/agent"
	"github.com/bulkhead/bulkhead/internal/node/ingress"
	"github.com/bulkhead/bulkhead/internal/node/inspect"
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
		client, err := wire.NewClient(reachable(child.Admin.Bound).String(), child.FeedToken)
		if err != nil {
			return err
		}
		go node.ReleaseAfterBursts(ctx)
		return agent.Run(ctx, child, client.Direct())
	case node.Ingress:
		return ingress.Run(ctx, child)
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
	listener, err := net.FileListener(os.NewFile(node.AdminFD, "admin"))
	if err != nil {
		return err
	}
	service, err := control.Open(ctx, control.Options{
		Data: child.Data, KeyFile: child.KeyFile, Token: os.Getenv("BULKHEAD_TOKEN"), Logger: child.Logger,
	})
	if err != nil {
		return err
	}
	local := inspect.New(child)
	server := &http.Server{
		Handler:           api.New(service, api.Options{Node: local, Collectors: []prometheus.Collector{local.Collector()}, NodeToken: child.FeedToken}),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(child.Logger.Handler(), slog.LevelWarn),
	}
	child.On(child.Board).SetState(board.Running)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		defer server.Close()
		return follow.Run(ctx, follow.Options{
			Paths: child.Paths, Control: service, Logger: child.Logger, Problems: con.err, Settled: service.Settle,
			Troubled: service.SetFileProblems,
		})
	})
	if child.On(child.Board).Restarts.Load() == 0 {
		go greet(ctx, child, service, con)
	}
	return errors.Join(group.Wait(), service.Close())
}
