package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/admin"
	"github.com/bulkhead/bulkhead/internal/node/agent"
	"github.com/bulkhead/bulkhead/internal/node/inspect"
	"github.com/bulkhead/bulkhead/internal/node/reading"
	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/node/supervisor"
	"github.com/bulkhead/bulkhead/internal/node/uplink"
	"github.com/bulkhead/bulkhead/internal/version"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func (n *nodeCommand) Run(con *console) error {
	config := n.config(n.Name, con)
	config.Control, _ = n.Control.controlURLs() // Validate has seen them
	config.ControlCA, config.Info.Standby = n.CA, time.Duration(n.Standby)
	if err := prepareJoining(&config); err != nil {
		if store.Open(n.Data).Empty() {
			return err
		}
		node.NewLogger(con.err).Error("the node serves the tenants that it has, but cannot take changes", "error", err)
	}
	return supervise(config, con)
}

// prepareJoining finds the node's token, and checks that it and the roots are usable.
func prepareJoining(config *node.Config) error {
	token, err := findToken(config.Data)
	if token == "" {
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return fmt.Errorf("cannot read the token (%w); set BULKHEAD_TOKEN, or run as the folder's owner", err)
		}
		return fmt.Errorf("the node has no token to join with; set BULKHEAD_TOKEN to a node's token or the operator's, or write it to %s", filepath.Join(config.Data, "token"))
	}
	client, err := wire.NewClient(strings.Join(config.Control, ","), token)
	if err != nil {
		return err
	}
	config.FeedToken = token
	return client.Trust(config.ControlCA, config.Data)
}

func (r *nodeFlags) config(name string, con *console) node.Config {
	config := node.Config{
		Name: name, Data: r.Data, AllowFaults: r.AllowFaults,
		HTTP: node.Listener{Flag: string(r.HTTP)}, HTTPS: node.Listener{Flag: string(r.HTTPS)},
		Admin: node.Listener{Flag: string(r.Admin)}, Health: node.Listener{Flag: string(r.Health)},
		Peer:  node.Listener{Flag: string(r.Peer)},
		Cells: r.Cells, CellMemory: int64(r.CellMemory), QuarantineFor: r.QuarantineFor, GeoIP: r.GeoIP, Sandboxes: r.Sandboxes,
		TrustedProxies: r.TrustedProxies.list, ProxyProtocol: r.ProxyProtocol, EgressIPs: r.EgressIP.list,
		DrainDelay: r.DrainDelay, DrainTimeout: r.DrainTimeout,
		Info: wire.NodeInfo{
			Stage: r.Stage, Site: r.Site, Zone: r.Zone, Ring: r.Ring, Peer: string(r.Peer), Version: version.This().Version,
			EgressIPs: rangeTexts(r.EgressIP.list),
		},
	}
	config.Cache = node.Cache{Dir: r.CacheDir, Size: int64(r.CacheSize), Share: int64(r.CacheShare), Memory: int64(r.CacheMemory)}
	config.Workers, config.ShardSize = r.layout()
	config.Info.Presence, _ = r.presence() // Validate has seen it
	config.Info.Cores = reading.Cores()
	if len(config.Info.Endpoints) > 0 {
		config.Info.PublicIP = config.Info.Endpoints[0].IP
	}
	config.Resolver, _ = r.resolver() // Validate has seen it
	if r.AccessLog != "off" {
		config.AccessLog = r.AccessLog
	}
	var err error
	if config.Tracing, err = r.tracing(name, config.Info); err != nil {
		node.NewLogger(con.err).Warn("spans are not exported", "error", err)
	} else if name, given := otlpVariable("ENDPOINT"); given != "" && r.OTLPEndpoint == "" {
		node.NewLogger(con.err).Info("spans are not exported without --otlp-endpoint", "ignored", name)
	}
	return config
}

func supervise(config node.Config, con *console) error {
	err := supervisor.Run(config, node.NewLogger(con.err))
	if errors.Is(err, supervisor.ErrReported) {
		return errReported
	}
	return err
}

// runFleetAgent is the agent of a node whose control is elsewhere. It answers the admin address too.
func runFleetAgent(ctx context.Context, child *node.Child, con *console) error {
	listener, err := inheritedAdmin()
	if err != nil {
		return err
	}
	link, err := uplink.New(child)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		local := inspect.New(child)
		handler := admin.New(admin.Options{Node: local, Metrics: local.Collector(), Control: child.Control, Token: child.FeedToken, Scope: link.Scope})
		return serveAdmin(ctx, listener, handler, child.Logger)
	})
	group.Go(func() error { return agent.Run(ctx, child, link) })
	go link.WarnWhileEmpty(ctx)
	if isFirst(child) {
		place := slog.Int("stage", child.Info.Stage)
		if child.Info.Standby > 0 {
			place = slog.String("standby", shortDuration(child.Info.Standby))
		}
		child.Logger.Info("following control", "node", child.Name, place, "control", strings.Join(child.Control, ","), "admin", child.Admin.Bound)
		go announce(ctx, child, con)
	}
	return group.Wait()
}

// inheritedAdmin takes the admin listener from the supervisor, so that no child of this process has it.
func inheritedAdmin() (net.Listener, error) {
	file := os.NewFile(node.AdminFD, "admin")
	defer file.Close()
	return net.FileListener(file)
}
