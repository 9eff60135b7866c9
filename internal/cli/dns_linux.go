package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/match/geo"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/roster"
	"github.com/bulkhead/bulkhead/internal/steer"
	"github.com/bulkhead/bulkhead/internal/steer/nameserver"
	"github.com/bulkhead/bulkhead/internal/steer/policy"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func (d *dnsCommand) Run(con *console) error {
	ctx, stop := untilStopped()
	defer stop()
	logger := node.NewLogger(con.err)
	if runtime.GOMAXPROCS(0) == 1 {
		runtime.GOMAXPROCS(2) // the thread that waits for queries then keeps its own between them
	}

	if err := d.lock(logger); err != nil {
		return err
	}
	listeners, err := d.listen()
	for _, listener := range listeners {
		defer listener.Close()
	}
	if err != nil {
		return err
	}
	service := steer.Open(ctx, d.options(listeners, logger))
	control, err := d.connect()
	if err != nil && !service.Ready() {
		return err
	} else if err != nil {
		logger.Error("the server answers from its saved fleet, but cannot take changes", "error", err)
	}
	var serving sync.WaitGroup
	if err := d.serveHealth(ctx, &serving, service, con); err != nil {
		return err
	}
	for _, listener := range listeners {
		serving.Go(func() { service.Names.Serve(ctx, listener) })
		con.printf("DNS for %s is on %s, over UDP and TCP.", d.Domain, listener.Addr())
	}
	if len(d.NS) == 0 {
		logger.Warn("the zone names only this server; before you delegate it, list its servers with --ns", "ns", defaultNameServer+string(d.Domain))
	}
	service.Run(ctx, control)
	serving.Wait()
	return nil
}

// folder is apart from a node's and control's files, so that it can share their --data.
func (d *dnsCommand) folder() string { return filepath.Join(d.Data, "dns") }

// lock takes the folder for the rest of the process's life. A disk that fails does not stop the server.
func (d *dnsCommand) lock(logger *slog.Logger) error {
	var users *roster.Roster
	err := os.MkdirAll(d.folder(), 0o700)
	if err == nil {
		users, err = roster.Open(d.folder())
	}
	if err == nil {
		err = outwait(users.Lead)
	}
	if inUse, ok := errors.AsType[*roster.InUseError](err); ok {
		return fmt.Errorf("the data folder %s is %w; stop that DNS server, or choose another --data", d.Data, inUse)
	} else if err != nil {
		logger.Error("cannot write to the data folder; fix that, or choose another --data", "error", err)
	}
	return nil
}

// listen returns the listeners that it has made, even with an error.
func (d *dnsCommand) listen() (listeners []*nameserver.Listener, _ error) {
	for _, address := range d.distinctListens() {
		var listener *nameserver.Listener
		err := outwait(func() (err error) {
			listener, err = nameserver.Listen(address)
			return err
		})
		if err != nil {
			fix := "stop what has the address"
			if errors.Is(err, os.ErrPermission) {
				fix = "give the process CAP_NET_BIND_SERVICE"
			}
			return listeners, fmt.Errorf("cannot listen on %s (%w); %s, or choose another --listen", address, cmp.Or(errors.Unwrap(err), err), fix)
		}
		listeners = append(listeners, listener)
	}
	return listeners, nil
}

func (d *dnsCommand) options(listeners []*nameserver.Listener, logger *slog.Logger) steer.Options {
	zone, _ := d.zone(ownAddresses(listeners)) // Validate has seen it
	limit := nameserver.Limit{Rate: defaultRateLimit, SparesLoopback: true}
	if d.RateLimit != nil {
		limit = nameserver.Limit{Rate: *d.RateLimit}
	}
	options := steer.Options{
		Name: cmp.Or(d.Name, d.defaultName()), Folder: d.folder(), Names: nameserver.New(zone, limit), Logger: logger,
		Policy: policy.Options{Domain: zone.Domain, TTL: time.Duration(d.TTL), Site: d.Site, StandbyShare: float64(d.StandbyShare)},
	}
	if d.GeoIP != "" {
		options.Policy.Locate = policy.GeoIP(geo.New(d.GeoIP))
	}
	return options
}

// defaultName outlasts a restart, and differs between the servers of a machine, whose folders do.
func (d *dnsCommand) defaultName() string {
	machine, _ := os.Hostname()
	folder, _ := filepath.Abs(d.Data)
	sum := sha256.Sum256([]byte(folder))
	return fmt.Sprintf("%s-%x", cmp.Or(machine, "dns"), sum[:3])
}

// ownAddresses returns those at which the listeners can be reached.
func ownAddresses(listeners []*nameserver.Listener) (own []netip.Addr) {
	for _, listener := range listeners {
		if address := listener.Addr().Addr(); !address.IsUnspecified() {
			own = append(own, address)
			continue
		}
		networks, _ := net.InterfaceAddrs() // --ns can make up for them
		for _, network := range networks {
			if prefix, err := netip.ParsePrefix(network.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
				own = append(own, prefix.Addr())
			}
		}
	}
	if len(own) == 0 {
		return []netip.Addr{reachable(listeners[0].Addr()).Addr()}
	}
	slices.SortFunc(own, netip.Addr.Compare)
	return slices.Compact(own)
}

// connect returns control's client. It may be usable in spite of an error, and is otherwise nil.
func (d *dnsCommand) connect() (steer.Control, error) {
	token, err := findToken(d.Data)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the token (%w); set BULKHEAD_TOKEN, or run as the folder's owner", err)
	} else if token == "" {
		return nil, fmt.Errorf("there is no token; make one with `bulkhead token create --scope dns`, and set BULKHEAD_TOKEN to it or write it to %s", filepath.Join(d.Data, "token"))
	}
	urls, _ := d.Control.controlURLs() // Validate has seen them
	client, err := wire.NewClient(strings.Join(urls, ","), token)
	if err != nil {
		return nil, err
	}
	return client.Direct(), client.Trust(d.CA, d.Data)
}

func (d *dnsCommand) serveHealth(ctx context.Context, serving *sync.WaitGroup, service *steer.Service, con *console) error {
	if d.Health == "" {
		return nil
	}
	listener, err := listenForHealth(d.Health)
	if err != nil {
		return err
	}
	serving.Go(func() {
		if err := serveAdmin(ctx, listener, service.Handler(), service.Logger); err != nil {
			service.Logger.Error("health and metrics are no longer served", "error", err)
		}
	})
	con.printf("Health and metrics are at http://%s.", reachable(listener.Addr().(*net.TCPAddr).AddrPort()))
	return nil
}
