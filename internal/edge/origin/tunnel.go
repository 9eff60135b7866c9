package origin

import (
	"errors"
	"io"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/h1"
	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// tunnel passes on a 101, then copies bytes both ways until both sides have ended.
// The end of one direction is passed on, and the other then has halfClosedStall
// between pieces.
func (x *exchange) tunnel(response *message.Response) *message.Failure {
	origin := x.link.(*h1.ClientConn) // no other link yields a 101
	client, err := x.trip.Client.Switch(response)
	if err != nil {
		return &message.Failure{Cause: message.ClientGone, Err: err}
	}
	x.answer(true)
	x.sent = false          // the upload is only beginning
	origin.SetWriteStall(0) // the clock ends a tunnel that stalls
	x.uploaded, x.stopUpload = make(chan struct{}), func() { _ = client.Out.Conn.Close() }
	originEnded := make(chan struct{})
	go x.tunnelUp(client, origin, originEnded)
	for {
		x.progress()
		piece, err := origin.Body().Next(true)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			if failure := x.explain(err, true); failure.Cause != message.ClientGone {
				return failure
			}
			return nil // that is how most tunnels end
		}
		if err := x.trip.Client.Write(piece); err != nil || x.trip.Client.Flush() != nil {
			return nil
		}
	}
	close(originEnded)
	// Once both sides have ended, the socket looks broken with input still unread.
	x.trip.Client.Watch(nil)
	_ = client.Out.CloseWrite()
	client.Out.ReadWithin(halfClosedStall)
	origin.SetWriteStall(halfClosedStall)
	select {
	case <-x.uploaded:
	case <-time.After(bodyStall):
	}
	return nil
}

func (x *exchange) tunnelUp(client message.Tunnel, origin *h1.ClientConn, originEnded <-chan struct{}) {
	defer close(x.uploaded)
	for {
		piece, err := client.In.Next(true)
		if errors.Is(err, io.EOF) {
			_ = origin.CloseWrite()
			x.Gone(false)
			return
		}
		if err != nil {
			x.fail(errClientGone)
			return
		}
		x.trip.Received += int64(len(piece))
		if _, err := origin.Write(piece); err != nil {
			x.Gone(false) // the origin's last bytes may still come
			return
		}
		select {
		case <-originEnded:
			client.Out.ReadWithin(halfClosedStall)
		default:
			x.progress()
		}
	}
}
