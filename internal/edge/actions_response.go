package edge

import (
	"errors"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/phase"
)

// errAnswered stops the sender of a body that a script has replaced.
var errAnswered = errors.New("an action has replaced the body")

// maxDiscarded is how much of a replaced body is read, to keep its origin's connection.
const maxDiscarded = 64 << 10

// responseHook is the Responder that gives a response to its request's actions. It works
// on a copy of the head, which may be the cache's.
type responseHook struct {
	message.Responder
	call *call
	head message.Response
	// replaced says that the client has had a script's body, in place of the discarded bytes.
	replaced  bool
	discarded int
}

// hookResponse puts the hook in front of c.out, if there is anything for it to do.
func (c *call) hookResponse() {
	if c.scripted && !c.explained && c.chain.Concerned() {
		c.hook = responseHook{Responder: c.out, call: c, head: message.Response{Header: c.hook.head.Header[:0]}}
		c.out = &c.hook
	}
}

// run sets h.head, and returns the body that replaces the response's, or nil.
func (h *responseHook) run(response *message.Response) ([]byte, error) {
	copyHead(&h.head, response)
	left := h.call.clock.Enter(phase.Actions)
	body, failed := h.call.chain.Response(&h.head)
	if h.call.clock.Enter(left); failed != nil {
		h.call.spoilt = actionFailure(*failed)
		return nil, h.call.spoilt
	}
	return body, nil
}

func (h *responseHook) Head(response *message.Response) error {
	c := h.call
	body, err := h.run(response)
	if err != nil {
		return err
	}
	if c.restated = h.head.Status != response.Status; c.restated {
		c.maintenance = h.head.Status == 503 && h.head.Header.Find("Retry-After") != nil
	}
	if body == nil {
		err = h.Responder.Head(&h.head)
		response.Supplied = h.head.Supplied
		return err
	}
	if len(body) > 0 {
		c.editor.pages = nil
	}
	// The response ends here, since the one that it replaces may never.
	if err = h.Responder.Head(&h.head); err == nil && !c.request.Is("HEAD") {
		err = writeAll(h.Responder, [][]byte{body})
	}
	if err == nil {
		err = h.Responder.End(nil)
	}
	h.replaced, c.answered, response.Supplied = true, err == nil, len(response.Stored) > 0
	return err
}

func (h *responseHook) Switch(response *message.Response) (message.Tunnel, error) {
	if _, err := h.run(response); err != nil {
		return message.Tunnel{}, err
	}
	return h.Responder.Switch(&h.head)
}

func (h *responseHook) Write(piece []byte) error {
	if !h.replaced {
		return h.Responder.Write(piece)
	}
	if h.discarded += len(piece); h.discarded > maxDiscarded {
		return errAnswered
	}
	return nil
}

// WriteSpan implements message.SpanWriter.
func (h *responseHook) WriteSpan(span message.Span) (int64, error) {
	if h.replaced {
		return 0, message.ErrNoSpans
	}
	return message.WriteSpan(h.Responder, span)
}

// Flush comes before the sender waits for its origin, which is not worth it for a body that nobody gets.
func (h *responseHook) Flush() error {
	if h.replaced {
		return errAnswered
	}
	return h.Responder.Flush()
}

func (h *responseHook) End(trailer message.Header) error {
	if h.replaced {
		return nil
	}
	return h.Responder.End(trailer)
}
