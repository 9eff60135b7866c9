package origin

import (
	"io"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// stubLink is an origin in memory, for a Network that is Stubbed. It takes any
// request, and answers 200 with a short body.
type stubLink struct {
	response message.Response
	unread   []byte
}

var (
	stubBody  = []byte("stub\n")
	stubField = message.NewField([]byte("Content-Type"), []byte("text/plain"))
)

func (s *stubLink) ReadResponse(request *message.Request) (*message.Response, error) {
	s.response = message.Response{Status: 200, Length: int64(len(stubBody)), Header: append(make(message.Header, 0, 3), stubField)}
	if !message.Bodiless(request, s.response.Status) {
		s.unread = stubBody
	}
	return &s.response, nil
}

func (s *stubLink) Next(bool) (piece []byte, err error) {
	if piece, s.unread = s.unread, nil; piece == nil {
		err = io.EOF
	}
	return piece, err
}

func (s *stubLink) Body() message.Body         { return s }
func (*stubLink) Trailer() message.Header      { return nil }
func (*stubLink) WriteHead(*message.Request)   {}
func (*stubLink) WriteBody([]byte) error       { return nil }
func (*stubLink) Flush() error                 { return nil }
func (*stubLink) EndBody(message.Header) error { return nil }
func (*stubLink) SetWriteStall(time.Duration)  {}
func (*stubLink) ReadWithin(time.Duration)     {}
func (*stubLink) Cancel()                      {}
func (*stubLink) Finish() (reusable bool)      { return false }
