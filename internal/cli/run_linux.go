package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/node/supervisor"
)

func (r *runCommand) Run(con *console) error {
	config := node.Config{
		Name: r.Name, Data: r.Data, KeyFile: r.KeyFile, AllowFaults: r.AllowFaults,
		HTTP: node.Listener{Flag: string(r.HTTP)}, HTTPS: node.Listener{Flag: string(r.HTTPS)},
		Admin: node.Listener{Flag: string(r.Admin)}, Health: node.Listener{Flag: string(r.Health)},
		ProxyProtocol: r.ProxyProtocol, DrainDelay: r.DrainDelay, DrainTimeout: r.DrainTimeout,
	}
	config.Workers, config.ShardSize = r.layout()
	config.TrustedProxies, config.Paths = r.TrustedProxies.list, r.Paths
	config.Resolver, _ = r.resolver() // Validate has seen it
	if r.AccessLog != "off" {
		config.AccessLog = r.AccessLog
	}
	// On a first start a missing path is a slip. Later it may be a mount that is
	// late, and the stored tenants must not wait for it.
	for _, path := range config.Paths {
		if _, err := os.Stat(path); err != nil && store.Open(r.Data).Empty() {
			return fmt.Errorf("cannot read tenants from %s: %w; name a file or folder that exists, or make one with `bulkhead init`", path, errors.Unwrap(err))
		}
	}
	err := supervisor.Run(config, node.NewLogger(con.err))
	if errors.Is(err, supervisor.ErrReported) {
		return errReported
	}
	return err
}
