// Package connector is `bulkhead connect`: it learns the nodes from control, and keeps a
// tunnel to each. Once it has the list, it needs control only to hear of changes.
package connector

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/tunnel"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	longPoll = 30 * time.Second
	// The pause between two requests to control doubles from firstPause to lastPause while they fail.
	firstPause, lastPause = 100 * time.Millisecond, 4 * time.Second
	// refusedFor is how many seconds the nodes must refuse a token for that to stand in for control's word.
	refusedFor = 5
)

// Control is where the nodes are listed.
type Control interface {
	TunnelNodes(ctx context.Context, tag string, wait time.Duration) (*wire.TunnelNodes, error)
}

// Options are a connector's settings.
type Options struct {
	tunnel.DialerOptions
	Control Control
	// ControlHosts are where a node with no address of its own is.
	ControlHosts []string
	// Tenant and Tunnel, where they are set, must be the token's.
	Tenant, Tunnel string
	// Addresses replace those of some nodes, by name. Each is a host, with or without a port.
	Addresses map[string]string
	// Data is the folder that keeps the list of nodes, or empty.
	Data string
	// DrainTimeout is how long open connections may go on after Run is told to stop.
	DrainTimeout time.Duration
}

// Connector is one run of `bulkhead connect`.
type Connector struct {
	options Options
	logger  *slog.Logger
	dialer  *tunnel.Dialer
	// list is the latest, or nil. Only Run's follower uses it.
	list *wire.TunnelNodes
	// vouched says that control answered the latest request.
	vouched atomic.Bool
}

// New returns one that has made no connection yet.
func New(options Options) *Connector {
	dialer := tunnel.NewDialer(options.DialerOptions)
	return &Connector{options: options, logger: dialer.Logger, dialer: dialer}
}

// Run keeps the tunnel until ctx ends and its connections have, or until its token is refused.
func (c *Connector) Run(ctx context.Context) error {
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return c.follow(running) })
	group.Go(func() error { return c.heedRefusals(running) })
	err := group.Wait()
	grace := time.Duration(0)
	if err == nil {
		grace = c.options.DrainTimeout
		c.logger.Info("stopping once the open connections have ended", "connections", c.dialer.Standing().Streams)
	}
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	if cutOff := c.dialer.Stop(draining); cutOff > 0 && err == nil {
		c.logger.Warn("cut off the connections that outlasted --drain-timeout", "connections", cutOff)
	}
	return err
}

func (c *Connector) follow(ctx context.Context) error {
	if saved := c.load(); saved != nil {
		if err := c.take(saved); err != nil {
			return err
		}
	}
	for tag, pause, complained := "", firstPause, false; ; {
		list, err := c.options.Control.TunnelNodes(ctx, tag, longPoll)
		c.vouched.Store(err == nil)
		switch {
		case ctx.Err() != nil:
			return nil
		case wire.IsStatus(err, http.StatusUnauthorized):
			return errors.New("control refused the token (401 Unauthorized), which is wrong, expired or revoked; make one with `bulkhead token create --tenant TENANT --tunnel NAME`")
		case wire.IsStatus(err, http.StatusForbidden):
			return fmt.Errorf("control refused the token (403 Forbidden): %w", err)
		case err != nil:
			if !complained {
				c.logger.Warn("cannot get the list of nodes from control, and still trying", "known_nodes", c.dialer.Standing().Nodes, "error", err)
			}
			tag, pause, complained = "", min(2*pause, lastPause), true
		default:
			if complained {
				c.logger.Info("control answers again")
			}
			if err := c.update(list); err != nil {
				return err
			}
			tag, pause, complained = list.Tag, firstPause, false
		}
		pace.Sleep(ctx, pause/2+rand.N(pause/2))
	}
}

// update takes a list from control, and saves it if it is news.
func (c *Connector) update(list *wire.TunnelNodes) error {
	if c.list != nil && c.list.Tag == list.Tag && c.list.Outlived == list.Outlived {
		return nil
	}
	if err := c.take(list); err != nil {
		return err
	}
	if err := c.save(list); err != nil {
		c.logger.Error("cannot save the list of nodes, so the next start needs control; check --data", "error", err)
	}
	return nil
}

func (c *Connector) take(list *wire.TunnelNodes) error {
	o := &c.options
	if o.Tenant != "" && o.Tenant != list.Tenant || o.Tunnel != "" && o.Tunnel != list.Tunnel {
		return fmt.Errorf("the token is refused: it is for tunnel %q of tenant %q, and --tenant or --tunnel names another; use that one's token", list.Tunnel, list.Tenant)
	}
	if c.list == nil {
		c.logger.Info("opening the tunnel", "tenant", list.Tenant, "url", "tunnel://"+list.Tunnel, "origin", o.Origin, "nodes", len(list.Nodes))
		c.checkAddresses(list)
	}
	if len(list.Nodes) == 0 {
		c.logger.Warn("the fleet has no node that takes connectors yet; a node needs --https")
	}
	if list.Outlived && (c.list == nil || !c.list.Outlived) {
		c.logger.Warn("the tenant has been deleted since the token was made, so only standby nodes use this tunnel; a later tenant of that name needs a new token")
	}
	c.list = list
	c.dialer.Follow(c.nodes(list))
	return nil
}

// heedRefusals fails once the nodes refuse the token, and control is not there to say otherwise.
func (c *Connector) heedRefusals(ctx context.Context) error {
	for seconds := 0; pace.Sleep(ctx, pace.Until(time.Second)); {
		if now := c.dialer.Standing(); c.vouched.Load() || now.Connected > 0 || now.Refuse == 0 || 2*now.Refuse < now.Nodes {
			seconds = 0
		} else if seconds++; seconds == refusedFor {
			return errors.New("the nodes refused the token, which is expired or revoked, and control cannot be reached; make another with `bulkhead token create --tenant TENANT --tunnel NAME`")
		}
	}
	return nil
}
