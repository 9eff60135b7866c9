package h1

import "github.com/bulkhead/bulkhead/internal/edge/message"

// WriteSpan implements message.SpanWriter. TLS and chunks need the bytes themselves.
func (x *exchange) WriteSpan(span message.Span) (int64, error) {
	stream := &x.conn.stream
	switch {
	case len(span) == 0:
		if room := stream.Room() - len(x.out.pending); room > 0 {
			return int64(room), nil
		}
		if err := x.out.flush(); err != nil {
			return 0, err
		}
		room, err := stream.AwaitRoom()
		return int64(room), err
	case x.bodiless:
		return int64(len(span)), nil
	case stream.TLS != nil || x.out.chunked:
		return 0, message.ErrNoSpans
	}
	defer x.out.release()
	sent, err := stream.SendPages(x.out.pending, span)
	return int64(sent), err
}
