package origin

import (
	"errors"
	"os"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/message"
)

const (
	// Where a group sets no idle_timeout, a body may stall for bodyStall, and a
	// WebSocket, an event stream or a gRPC call for streamStall.
	bodyStall   = time.Minute
	streamStall = time.Hour
	// continueWait is how long an origin has to say whether it wants a body.
	continueWait = 250 * time.Millisecond
	// A client that has closed its sending side has most likely left, but may be
	// waiting. It is served for as long as the origin never pauses for halfClosedStall.
	halfClosedStall = 2 * time.Second
)

type stage uint8

const (
	uploading stage = iota
	awaitingHead
	answering
)

// clock keeps an exchange's one deadline, on the wait for the origin. Progress in
// either direction puts it off. It also holds what ended the exchange from
// outside the request's goroutine.
type clock struct {
	link          link
	timeout, idle time.Duration

	mu        sync.Mutex
	stage     stage
	longLived bool
	// held means that the client is waiting for a 100.
	held       bool
	onClient   bool // the upload is waiting for the client
	halfClosed bool
	sent       bool // the request has all been written
	stopped    bool
	failure    *message.Failure
}

func (c *clock) wind() {
	patience := c.idle
	switch {
	case c.stopped:
		return
	case c.stage == uploading && c.held:
		patience = continueWait
	case c.stage == awaitingHead:
		patience = c.timeout
	case patience == 0 && c.longLived:
		patience = streamStall
	case patience == 0:
		patience = bodyStall
	}
	if c.halfClosed {
		patience = min(patience, halfClosedStall)
	}
	c.link.ReadWithin(patience)
}

func (c *clock) progress() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wind()
}

func (c *clock) enter(s stage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stage = s
	c.wind()
}

// answer notes that the final head has come.
func (c *clock) answer(longLived bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stage, c.longLived = answering, c.longLived || longLived
}

// release reports whether the client was waiting for a 100, which is now its due.
func (c *clock) release() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	held := c.held && c.stage == uploading
	if c.held = false; held {
		c.wind()
	}
	return held
}

func (c *clock) awaitClient(waiting bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.onClient = waiting
}

func (c *clock) uploadEnded(sent bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sent, c.stage = sent, max(c.stage, awaitingHead)
	c.wind()
}

// stop freezes the clock, and reports whether the request was all sent.
func (c *clock) stop() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = true
	return c.sent
}

// fail ends the exchange for a reason on the client's side.
func (c *clock) fail(failure *message.Failure) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure == nil {
		c.failure = failure
	}
	c.link.Cancel()
}

var errClientGone = message.Refusal(message.ClientGone, "the client left")

// Gone implements sock.Watcher.
func (c *clock) Gone(certain bool) {
	if certain {
		c.fail(errClientGone)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.halfClosed {
		c.halfClosed = true
		c.wind()
	}
}

// explain finds who is to blame for a failed read from the origin.
func (c *clock) explain(err error, midBody bool) *message.Failure {
	c.mu.Lock()
	defer c.mu.Unlock()
	late := errors.Is(err, os.ErrDeadlineExceeded)
	failure, broken := errors.AsType[*message.Failure](err)
	switch {
	case c.failure != nil:
		return c.failure
	case late && c.halfClosed && (midBody || c.timeout > halfClosedStall):
		return errClientGone
	case late && midBody:
		return &message.Failure{Cause: message.ResponseStalled, Err: errors.New("the body stalled past idle_timeout")}
	case late && c.onClient:
		return message.Refusal(message.RequestTimeout, "the body stalled")
	case late:
		return &message.Failure{Cause: message.ResponseTimeout, Err: errors.New("no response in time")}
	case broken && midBody:
		return &message.Failure{Cause: message.BadResponse, Err: errors.New(failure.Detail())}
	case broken:
		return failure
	case midBody:
		return &message.Failure{Cause: message.ResponseIncomplete, Err: err}
	}
	return &message.Failure{Cause: message.ConnectionTerminated, Retry: message.IfIdempotent, Err: err}
}
