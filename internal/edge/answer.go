package edge

import (
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/image/fb"
)

// This file has the answers that the edge gives by itself.

var (
	locationName = []byte("Location")

	errNoAnswer = message.Refusal(message.NoRoute, "no rule answers this request, and its route has no origin")
)

// redirectToHTTPS keeps the method.
func (c *call) redirectToHTTPS() *message.Failure {
	mark := len(c.text)
	c.text = c.appendAuthority(append(c.text, "https://"...), true)
	if c.request.Target[0] == '/' {
		c.text = append(c.text, c.request.Target...)
	}
	c.header = append(c.header, message.Field{Name: locationName, Value: c.text[mark:]})
	return c.answer(307)
}

func (c *call) respond() *message.Failure {
	var respond fb.Respond
	var field fb.Header
	if c.route.Respond(&respond) == nil {
		return errNoAnswer
	}
	for i := range respond.HeadersLength() {
		respond.Headers(&field, i)
		c.header = append(c.header, message.NewField(field.Name(), field.Value()))
	}
	c.maintenance = respond.Status() == 503 && Maintenance(&c.route)
	return c.answerOrPage(int(respond.Status()), respond.BodyBytes())
}

// answer sends a response with the fields in c.header, and a body that may be in pieces.
func (c *call) answer(status int, body ...[]byte) *message.Failure {
	if c.request.Body != nil && !c.previewed {
		c.request.Body.Whole() // if it has all come, the connection can go on
	}
	c.response = message.Response{Status: status, Header: c.header, Length: lengthOf(body)}
	if status == 304 {
		c.response.Length = message.UnknownLength
	}
	err := c.out.Head(&c.response)
	if c.header = c.response.Header; err == nil && !c.request.Is("HEAD") {
		err = writeAll(c.out, body)
	}
	if err == nil {
		err = c.out.End(nil)
	}
	if err != nil {
		return &message.Failure{Cause: message.ClientGone, Err: err}
	}
	return nil
}

func lengthOf(body [][]byte) (length int64) {
	for _, piece := range body {
		length += int64(len(piece))
	}
	return length
}

func writeAll(to message.Responder, body [][]byte) error {
	for _, piece := range body {
		if len(piece) == 0 {
			continue
		}
		if err := to.Write(piece); err != nil {
			return err
		}
	}
	return nil
}
