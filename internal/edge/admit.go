package edge

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/share"
)

// This file holds requests to their tenants' limits and shares. Package share has the policy.

var (
	errOverConnections = message.Refusal(message.OverQuota, "the site is at its limit of connections or memory")
	errShed            = message.Refusal(message.Overloaded, "the site has more than its share of a busy edge")
	errLeftWaiting     = message.Refusal(message.ClientGone, "the client left")

	refusals = [...]*message.Failure{
		share.OverRate:   message.Refusal(message.RateLimited, "the site is over its limit of requests a second"),
		share.OverMemory: message.Refusal(message.OverQuota, "the site is at its limit of memory"),
		share.Shed:       errShed,
	}
)

const (
	// A connection over the limit waits for countAgainAfter, countAgain times: its
	// client may have closed another, of which some worker has yet to hear.
	countAgain, countAgainAfter = 2, 10 * time.Millisecond
	// A body over smallBody is charged as a stream.
	smallBody = 16 << 10
	// A client that has closed its sending side and waited for halfClosedWait has left.
	halfClosedWait = 2 * time.Second
)

// admission is a call's.
type admission struct {
	charge share.Request
	kind   share.Kind
	// streaming says that the response is being charged as a stream.
	streaming bool
}

// admit holds a request to its tenant's limits and share. A taster's requests have
// no connection, and are held to nothing.
func (c *call) admit() *message.Failure {
	if c.conn == nil {
		return nil
	}
	conn, account := &c.entry, c.server.accountOf(c.tenant)
	if failure := c.admitConnection(conn, account); failure != nil {
		// Other streams may be another tenant's.
		if c.request.Version != message.HTTP2 || conn.Account() == account {
			c.leave()
		}
		return failure
	}
	if refusal := c.charge.Begin(account, conn, c.extraBytes(), board.At(c.start)); refusal != share.Admitted {
		if refusal == share.Shed && c.request.Version != message.HTTP2 {
			c.leave()
		}
		return refusals[refusal]
	}
	if c.charge.MayWait() {
		return c.awaitTurn()
	}
	return nil
}

func (c *call) admitConnection(conn *share.Connection, account *share.Account) *message.Failure {
	for tries := 0; !conn.Counted(account) && !conn.Join(account, c.counts()); tries++ {
		if tries == countAgain {
			return errOverConnections
		}
		time.Sleep(countAgainAfter)
	}
	if c.kind = share.LaterRequest; conn.Fresh() {
		if c.kind = share.NewConnection; !conn.Fit() {
			return errShed
		}
	}
	return nil
}

// extraBytes is what a request holds beyond the usual.
func (c *call) extraBytes() (extra int) {
	extra = len(c.request.Target)
	for i := range c.request.Header {
		extra += len(c.request.Header[i].Value)
	}
	if c.request.Body != nil && (c.request.Length == message.UnknownLength || c.request.Length > smallBody) && !c.request.Header.IsGRPC() {
		extra += share.StreamCharge
	}
	return extra
}

// awaitTurn makes a costly request wait for its turn.
func (c *call) awaitTurn() *message.Failure {
	if c.findRoute() != nil {
		return nil // it will fail again, cheaply
	}
	waited, ok := c.charge.Await(c.match.Route, c.kind)
	if !ok {
		return errShed
	}
	if waited == 0 {
		return nil
	}
	c.delayed = true
	var left departure
	c.client.Watch(&left)
	if c.client.Watch(nil); left.certain || left.likely && waited > halfClosedWait || c.entry.Account() == nil {
		return errLeftWaiting
	}
	return c.screen() // the guard may have ruled meanwhile
}

// departure is a sock.Watcher that takes note.
type departure struct{ likely, certain bool }

func (d *departure) Gone(certain bool) { d.likely, d.certain = true, certain }

// stream says whether a large response is passing through buffers, rather than
// waiting for its origin.
func (a *admission) stream(passing bool) {
	if passing == a.streaming {
		return
	}
	if a.streaming = passing; passing {
		a.charge.Hold(share.StreamCharge)
	} else {
		a.charge.Hold(-share.StreamCharge)
	}
}

// passOn leaves a request's charges to the worker that it is relayed to. An HTTP/1
// connection is counted there too; the streams of HTTP/2 are not connections.
func (c *call) passOn() {
	if conn := &c.entry; c.conn != nil {
		c.charge.End()
		c.charge = share.Request{}
		if c.charge.Pass(conn, board.At(c.start)); c.request.Version != message.HTTP2 {
			conn.Uncount()
		}
	}
}

// dismiss follows every request, admitted or not.
func (c *call) dismiss() {
	// A relay has one request, and its client's next may come before it has closed.
	if c.charge.End(); c.relayed() {
		c.entry.Uncount()
	}
}
