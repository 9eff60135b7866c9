package edge

import (
	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/origin"
	"github.com/bulkhead/bulkhead/internal/edge/rules"
	"github.com/bulkhead/bulkhead/internal/match"
)

// readAhead is a call's.
type readAhead struct {
	// previewed says that the body has been read ahead, and that the subject has it.
	previewed bool
	ahead     []byte
}

type bodyScratch struct{ preview rules.Preview }

// readBody waits for the request's body, or for at least limit bytes of it, and gives it
// to the subject. The caller holds no turn. The origin still gets all of it.
func (c *call) readBody(_ int) ([]byte, *message.Failure) {
	if c.previewed || c.request.Body == nil {
		return c.ahead, nil
	}
	c.previewed = true
	body, whole := c.preview.TakeWhole(c.request.Body)
	if !whole {
		c.crumb.Enter(board.Waiting)
		if c.request.ExpectsContinue {
			if err := c.out.Interim(&message.Response{Status: 100}); err != nil {
				return nil, &message.Failure{Cause: message.ClientGone, Err: err}
			}
		}
		c.charge.Hold(match.MaxBody)
		var failure *message.Failure
		if body, failure = c.preview.Read(c.request); failure != nil {
			return nil, failure
		}
	}
	if limit := c.route.MaxBody(); limit > 0 && int64(len(body)) > limit {
		return nil, origin.ErrBodyTooLarge
	}
	c.ahead = body
	c.subject().SetBody(body)
	return body, nil
}

func (c *call) forgetBody() {
	if c.previewed {
		c.preview.Release()
	}
}
