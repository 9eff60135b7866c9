package action

import (
	"slices"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/contract"
)

// Concerned reports whether Response has anything to do.
func (c *Chain) Concerned() bool {
	return c.event != nil && (len(c.event.ResponseHeaders) > 0 || len(c.event.Cookies) > 0 || c.hooked())
}

func (c *Chain) hooked() bool {
	return !c.responded && slices.ContainsFunc(c.steps, func(s step) bool { return s.action.OnResponse })
}

// SkipResponse does without the response hook.
func (c *Chain) SkipResponse() { c.responded = true }

// Response changes a head in place. It adds what the request hook has set for it, and runs
// the response hook, if that has not run for an earlier head which was never sent. body is
// nil unless it replaces the response's own. After a failed run the head is not to be sent.
func (c *Chain) Response(response *message.Response) (body []byte, failed *Run) {
	asked, cookies := c.event, c.showResponse(response)
	defer func() { c.event = asked }()
	c.event = &c.shown
	if c.hooked() {
		c.responded = true
		c.owner.Hold(weighPairs(c.shown.ResponseHeaders))
		for i, s := range c.steps {
			if !s.action.OnResponse {
				continue
			}
			if failed = c.run(i); failed != nil {
				return nil, failed
			}
		}
	}
	e := c.event
	response.Header = patchCookies(c.response.patch(response.Header, e.ResponseHeaders), cookies, e.Cookies)
	return restate(response, e), nil
}

// showResponse builds c.shown, and returns the response's own cookies as that has them.
func (c *Chain) showResponse(response *message.Response) (cookies []string) {
	h := &c.response
	h.reset()
	for i := range response.Header {
		field := &response.Header[i]
		if name := h.line(field); name == "set-cookie" {
			cookies = append(cookies, contract.Text(contract.View(field.Value)))
		} else {
			h.show(name, field.Value)
		}
	}
	if response.Length != message.UnknownLength {
		h.showLength(response.Length)
	}
	e, set := &c.shown, c.event.ResponseHeaders
	*e = *c.event
	e.Hook, e.Status, e.Body, e.HasBody = sandbox.ResponseHook, response.Status, "", false
	if e.ResponseHeaders, e.Cookies = h.shown.List, slices.Concat(cookies, c.event.Cookies); len(set) > 0 {
		both := contract.Fields{List: append(make([]sandbox.Pair, 0, len(h.shown.List)+len(set)), h.shown.List...)}
		contract.Overlay(&both, set)
		e.ResponseHeaders = both.List
	}
	return cookies
}

// patchCookies makes a header, in place, set the cookies in now. was has those that it sets.
func patchCookies(header message.Header, was, now []string) message.Header {
	if len(now) >= len(was) && slices.Equal(was, now[:len(was)]) {
		for _, cookie := range now[len(was):] {
			header = appendLine(header, "set-cookie", cookie)
		}
		return header
	}
	lines := make(map[string]message.Field, len(was))
	header = slices.DeleteFunc(header, func(field message.Field) bool {
		isCookie := message.EqualFold(field.Name, "Set-Cookie")
		if isCookie {
			lines[contract.Text(contract.View(field.Value))] = field
		}
		return isCookie
	})
	for _, cookie := range now {
		if line, found := lines[cookie]; found {
			header = append(header, line)
		} else {
			header = appendLine(header, "set-cookie", cookie)
		}
	}
	return header
}

// restate gives a head the event's status. It returns the body, unless the response's own stays.
func restate(response *message.Response, e *sandbox.Event) (body []byte) {
	was := response.Status
	if e.Status != was {
		response.Status, response.Reason, response.Stored = e.Status, nil, nil
	}
	if !e.HasBody && (e.Status == was || !contract.Bodiless(was) && !contract.Bodiless(e.Status)) {
		return nil
	}
	if response.Length, response.Stored = int64(len(e.Body)), nil; e.Status == 304 {
		response.Length = message.UnknownLength
	}
	if e.Body == "" {
		return []byte{}
	}
	return bytesOf(e.Body)
}
