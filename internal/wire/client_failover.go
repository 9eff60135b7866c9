package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/pace"
)

// A slow server still answers /healthz, and a frozen or vanished one does not. So
// a call that waits checks there whenever its server has been quiet for too long.
// With another address to go to, quietAfter and pulseTimeout together are less than
// NodeTimeout: the loss of one control does not make its nodes look dead.
const (
	quietAfter = ReportEvery + ReportEvery/2
	// leastWait spares a call that is answered promptly the check.
	leastWait        = 200 * time.Millisecond
	pulseTimeout     = 1500 * time.Millisecond
	lonePulseTimeout = 3 * time.Second
)

// servers are a client's addresses.
type servers struct {
	list []*server
	// preferred is the index of the one that is tried first.
	preferred atomic.Int32
}

type server struct {
	base string
	// heard is when it last answered.
	heard atomic.Pointer[time.Time]
}

func (s *server) hear() { s.heard.Store(new(time.Now())) }

// untilQuiet is not positive once the server has been quiet for too long.
func (s *server) untilQuiet() time.Duration {
	if heard := s.heard.Load(); heard != nil {
		return quietAfter - time.Since(*heard)
	}
	return 0
}

// fromNode reports whether the call is one that a node keeps making.
func (r *call) fromNode() bool {
	return strings.HasPrefix(r.path, "/v1/feed") || strings.HasPrefix(r.path, "/v1/nodes/") && strings.HasSuffix(r.path, "/report")
}

// repeatable reports whether the call does no harm if it is carried out twice.
func (r *call) repeatable() bool { return r.method == http.MethodGet || r.hold > 0 || r.fromNode() }

// do makes a call. A nil reply ignores the body of a successful answer. Where an
// address fails, the call goes to the next, unless it may have taken effect.
func (c *Client) do(ctx context.Context, request call, reply any) (failures error) {
	list, first := c.servers.list, int(c.servers.preferred.Load())
	for turn := range list {
		index := (first + turn) % len(list)
		err := c.try(ctx, list[index], request, reply)
		problem, answered := errors.AsType[*Problem](err)
		if err == nil || answered && problem.Status < http.StatusInternalServerError {
			list[index].hear()
			return err
		}
		if ctx.Err() != nil {
			return err
		}
		c.servers.preferred.CompareAndSwap(int32(index), int32((index+1)%len(list)))
		_, unsent := errors.AsType[unsentError](err)
		if !unsent && !request.repeatable() && !IsStatus(err, http.StatusServiceUnavailable) {
			return err
		}
		if failures != nil {
			err = fmt.Errorf("%w; and %w", failures, err)
		}
		failures = err
	}
	return failures
}

// try makes a call at one server.
func (c *Client) try(ctx context.Context, s *server, request call, reply any) error {
	there := *c
	there.base = s.base
	several, limit := len(c.servers.list) > 1, replyTimeout
	if request.fromNode() {
		limit = nodeReplyTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, request.hold+limit)
	defer cancel()
	if !several && !request.fromNode() {
		return there.exchange(ctx, request, reply)
	}
	if !request.repeatable() && s.untilQuiet() <= 0 {
		if err := there.pulse(ctx, s); err != nil {
			return unsentError{err}
		}
	}
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	watch := time.AfterFunc(max(leastWait, s.untilQuiet()), func() { abandon(there.awaitSilence(ctx, s)) })
	defer watch.Stop()
	return there.exchange(ctx, request, reply)
}

var errSilent = errors.New("it has stopped answering; check that it is running, and can be reached")

// awaitSilence returns when the server fails a check, or ctx ends.
func (c *Client) awaitSilence(ctx context.Context, s *server) error {
	for s.untilQuiet() > 0 || c.pulse(ctx, s) == nil {
		if !pace.Sleep(ctx, s.untilQuiet()) {
			return ctx.Err()
		}
	}
	return errSilent
}

// pulse checks that the server answers at all.
func (c *Client) pulse(ctx context.Context, s *server) error {
	limit := pulseTimeout
	if len(c.servers.list) == 1 {
		limit = lonePulseTimeout
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errSilent)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.base+"/healthz", nil)
	if err != nil {
		return err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return c.unreachable(err)
	}
	s.hear()
	_, _ = io.CopyN(io.Discard, response.Body, maxProblemBytes) // so that the connection is kept
	return response.Body.Close()
}
