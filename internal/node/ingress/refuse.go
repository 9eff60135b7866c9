package ingress

import (
	"log/slog"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/h1"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/node/handoff"
)

// turnAway refuses a connection that is not in the lobby. An idle one has asked for
// nothing, so it is a visitor again until it does.
func (in *ingress) turnAway(v visitor, failure *message.Failure) {
	if v.kind == handoff.Idle {
		in.keep(visitor{fd: v.fd, kind: handoff.Plain, peer: v.peer, since: in.now})
	} else if in.refuse(&v, failure); !in.discard(&v) {
		in.keep(v)
	}
}

// refuse answers a visitor that no worker will serve. The answer fits the empty
// buffer of any socket.
func (in *ingress) refuse(v *visitor, failure *message.Failure) {
	description := byte(alertInternalError)
	switch {
	case failure.Cause == message.UnknownHost:
		in.count(board.UnknownHost)
		description = alertUnrecognisedName
	case failure.Cause == message.RequestTimeout:
	case failure.Cause.Culprit() == message.Client:
		in.count(board.Malformed)
		description = alertDecodeError
	default:
		in.count(board.Shed)
	}
	answer := alert(description)
	if v.kind != handoff.Secure {
		answer = in.answer(v, failure)
	}
	v.sayLast(answer)
}

// sayLast sends all that a visitor will get.
func (v *visitor) sayLast(answer []byte) {
	_ = unix.Sendto(v.fd, answer, unix.MSG_NOSIGNAL, nil)
	_ = unix.Shutdown(v.fd, unix.SHUT_WR)
	v.refused = true
}

func (in *ingress) answer(v *visitor, failure *message.Failure) []byte {
	response, body := failure.Response()
	if failure.Cause == message.Overloaded {
		seconds := int64(v.retryAfter/time.Second) + 1
		response.Header = append(response.Header, message.NewField([]byte("Retry-After"), strconv.AppendInt(nil, seconds, 10)))
	}
	id := message.AppendRequestID(nil)
	if response.Header = append(response.Header, message.RequestIDField(id)); v.head {
		body = nil
	}
	if in.log != nil {
		in.log.Add(time.Now(), []slog.Attr{
			slog.String("request_id", string(id)),
			slog.String("client_ip", v.peer.Addr.Addr().String()), slog.String("peer", v.peer.Addr.String()),
			slog.String("host", string(in.host)), slog.Int("status", response.Status),
			slog.String("error", failure.Cause.String()), slog.String("error_detail", failure.Detail()),
		})
	}
	return h1.AppendClosing(nil, &response, body)
}

// discard throws away what a refused visitor sends, until it closes or its time is
// up. Closing with input unread would reset the connection, and might cost the
// client the answer. It reports whether the visitor has gone.
func (in *ingress) discard(v *visitor) bool {
	for range eagerLooks {
		n, errno := receive(v.fd, in.buffer, unix.MSG_TRUNC)
		if errno == unix.EAGAIN {
			return false
		}
		if errno != 0 || n == 0 {
			in.dismiss(v)
			return true
		}
	}
	v.unseen = true
	return false
}
