package h2

import "github.com/bulkhead/bulkhead/internal/edge/message"

// WriteSpan implements message.SpanWriter. It takes no span, but tells of room: in the
// windows, and in the socket, so that nothing need queue here for a slow client.
func (x *exchange) WriteSpan(span message.Span) (int64, error) {
	if len(span) > 0 || x.bodiless {
		return 0, message.ErrNoSpans
	}
	c := x.conn
	c.mu.Lock()
	err := x.sendHead(false)
	if err == nil {
		err = x.await(true)
	}
	window, queued := min(x.sendWindow, c.sendWindow), len(c.pending)
	c.mu.Unlock()
	if err != nil {
		return 0, err
	}
	room := c.stream.Room() - queued
	if room <= 0 {
		if err = x.Flush(); err == nil {
			room, err = c.stream.AwaitRoom()
		}
	}
	return min(window, int64(room), bodyLimit+frameSize), err
}
