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
	"slices"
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

var errUnauthorized = errors.New("control refused the token (401 Unauthorized), which is wrong, expired or revoked; make one with `bulkhead token create --tenant TENANT --tunnel NAME`")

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
	// strays are nodes that a control with a new database has yet to list.
	strays []wire.TunnelNode
	// vouched says that control answered the latest request, and disowned that it refused the token.
	vouched, disowned atomic.Bool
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
		c.disowned.Store(wire.IsStatus(err, http.StatusUnauthorized))
		switch {
		case ctx.Err() != nil:
			return nil
		// A control that has lost its database refuses a good token too, so nodes have the last word.
		case c.disowned.Load() && c.dialer.Standing().Nodes == 0:
			return errUnauthorized
		case wire.IsStatus(err, http.StatusForbidden):
			return fmt.Errorf("control refused the token (403 Forbidden): %w", err)
		case err != nil:
			if !complained {
				c.logger.Warn("cannot get the list of nodes from control, and still trying", "known_nodes", c.dialer.Standing().Nodes, "error", explain(err))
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

// explain replaces the errors whose own advice is for the operator's commands.
func explain(err error) error {
	switch {
	case wire.IsStatus(err, http.StatusUnauthorized):
		return errors.New("control does not accept the token, so the tunnel stays only while nodes do")
	case wire.IsStatus(err, http.StatusNotFound):
		return errors.New("what answers at --control has no tunnels; give control's admin address, or upgrade control")
	}
	return err
}

// update takes a list from control, and saves it if it is news.
func (c *Connector) update(list *wire.TunnelNodes) error {
	if c.list != nil && c.list.Tag == list.Tag {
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
	if len(list.Nodes) == 0 && c.dialer.Standing().Connected == 0 {
		c.logger.Warn("the fleet has no node that takes connectors yet; a node needs --https, and a release that has tunnels")
	}
	if list.Outlived && (c.list == nil || !c.list.Outlived) {
		c.logger.Warn("the token's tenant has been deleted, so the tunnel is idle until that is undone; a new tenant of that name needs a new token")
	} else if !list.Outlived && c.list != nil && c.list.Outlived {
		c.logger.Info("the tenant is back")
	}
	c.keepStrays(list)
	c.list = list
	c.dialer.Follow(c.nodes(slices.Concat(list.Nodes, c.strays)))
	return nil
}

// heedRefusals fails once the nodes refuse the token, and control does not say otherwise.
func (c *Connector) heedRefusals(ctx context.Context) error {
	for seconds := 0; pace.Sleep(ctx, pace.Until(time.Second)); {
		switch now := c.dialer.Standing(); {
		case c.vouched.Load() || now.Connected > 0:
			seconds = 0
		case c.disowned.Load() && now.Refuse+now.Hubless > 0:
			return errUnauthorized
		case now.Refuse == 0 || 2*now.Refuse < now.Nodes:
			seconds = 0
		default:
			if seconds++; seconds == refusedFor {
				return errors.New("the nodes refused the token, which is expired or revoked, and control cannot be reached; make another with `bulkhead token create --tenant TENANT --tunnel NAME`")
			}
		}
	}
	return nil
}
