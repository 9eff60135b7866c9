package edge

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/ahead"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/origin"
	"github.com/bulkhead/bulkhead/internal/edge/phase"
	"github.com/bulkhead/bulkhead/internal/edge/share"
	"github.com/bulkhead/bulkhead/internal/match"
)

// readAhead is a call's.
type readAhead struct {
	// previewed says that the body has been read ahead, and that the subject has all that the
	// firewall's conditions see. brief says that rule sets may see more.
	previewed, brief bool
	ahead            []byte
}

type bodyScratch struct{ preview ahead.Body }

// readBody waits for the request's body, or for at least limit bytes of it, and gives it
// to the subject. It may be called again for more. The caller holds no turn. The origin
// still gets all of it. If brief, it waits only for the first message of a gRPC call.
func (c *call) readBody(limit int, brief bool) ([]byte, *message.Failure) {
	if c.request.Body == nil {
		return nil, nil
	}
	body, first := &c.preview, !c.previewed
	if c.previewed, c.brief = true, brief; first {
		body.Open(c.request)
	}
	if limit = max(limit, match.MaxBody); !body.Has(limit) {
		c.crumb.Enter(board.Waiting)
		if first && c.request.ExpectsContinue {
			if err := c.out.Interim(&message.Response{Status: 100}); err != nil {
				return nil, &message.Failure{Cause: message.ClientGone, Err: err}
			}
		}
		if most := c.route.MaxBody(); most > 0 {
			limit = int(min(int64(limit)-1, most)) + 1
		}
		fill := body.Fill
		body.Pause = c.pauseReading
		if brief {
			fill = body.FillMessage
		}
		// What conditions see is never refused room.
		hold := func(bytes int) bool { return c.charge.HoldAhead(bytes) || limit <= match.MaxBody }
		left := c.clock.Enter(phase.Body)
		failure := fill(limit, hold)
		if c.clock.Enter(left); failure != nil {
			return nil, failure
		}
	}
	if most := c.route.MaxBody(); most > 0 && int64(len(body.Start())) > most {
		return nil, origin.ErrBodyTooLarge
	}
	c.ahead = body.Start()
	c.subject().SetBody(c.ahead)
	return c.ahead, nil
}

// strideCost is about what it takes to read an ahead.Stride into fresh memory.
const strideCost = 250 * time.Microsecond

// pauseReading pays for a stride with a turn, so that many quick uploads take turns too.
func (c *call) pauseReading() {
	if account := c.charge.Account(); account != nil {
		turn, _ := account.Take(share.Sequel) // which is never shed
		turn.EndAfter(strideCost)
	}
}

// streams reports whether the request is a gRPC call, whose body may not end before it is answered.
func (c *call) streams() bool {
	return c.request.Length == message.UnknownLength && c.version() == message.HTTP2 && c.request.Header.IsGRPC()
}

func (c *call) forgetBody() {
	if c.previewed {
		c.preview.Release()
	}
}
