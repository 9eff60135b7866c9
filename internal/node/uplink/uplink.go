// Package uplink is a node's connection to a control plane elsewhere. It holds the
// node's tokens, and asks control about those that others bring.
package uplink

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// tradeEvery is the least time between two trades of the join token.
	tradeEvery = time.Second
	// tradeTimeout bounds one.
	tradeTimeout = 3 * time.Second
	// A node with nothing to serve says so after firstWarning, and then every warnEvery.
	firstWarning = 2 * time.Second
	warnEvery    = 30 * time.Second
)

// Link is an agent.Control. It is safe for concurrent use.
type Link struct {
	child *node.Child
	// join has the token that the node was given, and current the one that opens the feed.
	join    *wire.Client
	current atomic.Pointer[wire.Client]
	// failure points to the outcome of the latest call.
	failure atomic.Pointer[error]
	// admitted is closed by admit, once a call has succeeded.
	admitted chan struct{}
	admit    func()

	trading  sync.Mutex
	traded   time.Time
	tradeErr error
	// refused is set once the log has said that control refuses the join token.
	refused bool

	guests guests
}

// New returns the link of the agent that child is. It makes no connection yet.
func New(child *node.Child) (*Link, error) {
	join, err := wire.NewClient(strings.Join(child.Control, ","), child.FeedToken)
	if err != nil {
		return nil, err
	}
	_ = join.Direct().Trust(child.ControlCA, child.Data) // each connection reports it again
	l := &Link{child: child, join: join, admitted: make(chan struct{})}
	l.admit = sync.OnceFunc(func() { close(l.admitted) })
	l.current.Store(join)
	return l, nil
}

// Feed returns a page of the change log.
func (l *Link) Feed(ctx context.Context, request wire.FeedRequest) (feed *wire.Feed, err error) {
	err = l.call(ctx, func(c *wire.Client) (err error) {
		feed, err = c.Feed(ctx, request)
		return err
	})
	return feed, err
}

// Lookup returns tenants out of turn.
func (l *Link) Lookup(ctx context.Context, lookup wire.Lookup) (result *wire.LookupResult, err error) {
	err = l.call(ctx, func(c *wire.Client) (err error) {
		result, err = c.Lookup(ctx, lookup)
		return err
	})
	return result, err
}

// Notices returns a page of purges and challenges. It leaves the trading of tokens to the
// other calls, since a control from before this route denies it to all.
func (l *Link) Notices(ctx context.Context, request wire.NoticeRequest, wait time.Duration) (*wire.Notices, error) {
	used := l.current.Load()
	page, err := used.Notices(ctx, request, wait)
	if !denied(err) {
		return page, err
	}
	select {
	case <-l.admitted:
	case <-ctx.Done():
	}
	if current := l.current.Load(); current != used {
		return current.Notices(ctx, request, wait)
	}
	return nil, err
}

// Report tells control how far the node has come.
func (l *Link) Report(ctx context.Context, name string, report wire.Report) error {
	return l.call(ctx, func(c *wire.Client) error { return c.Report(ctx, name, report) })
}

// DataContent copies a file of platform data. It leaves the trading of tokens to the other calls.
func (l *Link) DataContent(ctx context.Context, sha256 string, w io.Writer) error {
	return l.current.Load().DataContent(ctx, sha256, w)
}

// Members lists the nodes of a site. It trades no token, since a control from before
// this route denies it to all.
func (l *Link) Members(ctx context.Context, site string) (*wire.Members, error) {
	return l.current.Load().Members(ctx, site)
}

// SendLogs gives control the lines of tenants' actions.
func (l *Link) SendLogs(ctx context.Context, batch wire.LogBatch) error {
	return l.onceAdmitted(ctx).SendLogs(ctx, batch)
}

// Watches returns what is being tailed.
func (l *Link) Watches(ctx context.Context, request wire.WatchRequest, wait time.Duration) (*wire.WatchSet, error) {
	return l.onceAdmitted(ctx).Watches(ctx, request, wait)
}

// SendRequests gives control what those watches have selected.
func (l *Link) SendRequests(ctx context.Context, batch wire.RequestBatch) error {
	return l.onceAdmitted(ctx).SendRequests(ctx, batch)
}

// onceAdmitted waits until another call has been admitted, or ctx ends. It is for calls that
// must trade no token, since a control from before their route denies it to all.
func (l *Link) onceAdmitted(ctx context.Context) *wire.Client {
	select {
	case <-l.admitted:
	case <-ctx.Done():
	}
	return l.current.Load()
}

// SendTraffic gives control the node's counts.
func (l *Link) SendTraffic(ctx context.Context, batch wire.TrafficBatch) error {
	client := l.onceAdmitted(ctx)
	batch.Sent = time.Now() // or control would take the wait for a wrong clock
	return client.SendTraffic(ctx, batch)
}

func denied(err error) bool {
	return wire.IsStatus(err, http.StatusUnauthorized) || wire.IsStatus(err, http.StatusForbidden)
}

// call makes a call with the current token and, if that is denied, once more with a new one.
func (l *Link) call(ctx context.Context, do func(*wire.Client) error) error {
	used := l.current.Load()
	err := do(used)
	if denied(err) {
		if err = l.trade(ctx, used); err == nil {
			err = do(l.current.Load())
		}
	}
	if err == nil {
		l.admit()
	}
	if ctx.Err() == nil {
		l.failure.Store(&err)
	}
	return err
}

// trade gets a node's token for the join token, unless used has been replaced already.
func (l *Link) trade(ctx context.Context, used *wire.Client) error {
	l.trading.Lock()
	defer l.trading.Unlock()
	if l.current.Load() != used {
		return nil
	}
	if time.Since(l.traded) < tradeEvery && (l.tradeErr == nil || denied(l.tradeErr)) {
		return l.tradeErr
	}
	ctx, cancel := context.WithTimeout(ctx, tradeTimeout)
	defer cancel()
	token, err := l.join.NodeToken(ctx, l.child.Name)
	if err == nil {
		l.current.Store(l.join.As(token))
	} else if denied(err) {
		err = l.explain(err)
		if !l.refused {
			l.child.Logger.Error("the node cannot join the fleet", "error", err)
		}
	}
	l.refused = err != nil && (l.refused || denied(err))
	l.traded, l.tradeErr = time.Now(), err
	return err
}

// explain words control's refusal of the join token.
func (l *Link) explain(err error) error {
	fix := fmt.Sprintf("restart the node with a node's token or the operator's, in BULKHEAD_TOKEN or %s", filepath.Join(l.child.Data, "token"))
	if wire.IsStatus(err, http.StatusUnauthorized) {
		return &wire.Problem{Status: http.StatusUnauthorized, Detail: "control refused the node's token (401 Unauthorized), which is wrong, expired or revoked; " + fix}
	}
	return fmt.Errorf("control does not let the node's token join (%w); %s", err, fix)
}

// WarnWhileEmpty keeps saying so while the node has nothing to serve and control
// gives it nothing. It returns once the node has been filled, or ctx ends.
func (l *Link) WarnWhileEmpty(ctx context.Context) {
	for pause := firstWarning; ; {
		if !pace.Sleep(ctx, pause) {
			return
		}
		if l.child.Board.Filled.Load() {
			return
		}
		pause = firstWarning
		if failure := l.failure.Load(); failure != nil && *failure != nil && l.child.Board.Applied.Load() == 0 {
			l.child.Logger.Error("the node has nothing to serve, and answers 503 until it can get tenants from control", "error", *failure)
			pause = warnEvery
		}
	}
}
