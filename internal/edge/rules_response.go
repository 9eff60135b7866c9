package edge

import (
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/rules"
)

var errRulesResponse = message.Refusal(message.ResponseHeadTooLarge, "the rules add over 64 KiB to the header of this response")

// responseEditor is the Responder that applies response rules, and puts error pages in
// place of origins' bodies. It works on a copy of the head, which may be the cache's.
type responseEditor struct {
	message.Responder
	call *call
	// pages is nil unless they replace origins' bodies, and replaced says that one has.
	pages    *rules.Pages
	replaced bool
	head     message.Response
}

// editResponse puts the editor in front of c.out, if there is anything for it to do, and
// actions in front of that.
func (c *call) editResponse(pages *rules.Pages) {
	if c.editsResponse || pages != nil {
		c.editor = responseEditor{Responder: c.out, call: c, pages: pages, head: message.Response{Header: c.editor.head.Header[:0]}}
		c.out = &c.editor
	}
	c.hookResponse()
}

func (e *responseEditor) Head(response *message.Response) error {
	var page *rules.Page
	if e.pages != nil && response.Status >= 400 {
		if page = e.pages.For(response.Status); page != nil && !page.ForOrigins {
			page = nil
		}
	}
	if page == nil && !e.call.editsResponse {
		return e.Responder.Head(response)
	}
	copyHead(&e.head, response)
	var body [][]byte
	if page != nil {
		if body = e.call.fillPage(page, response.Status, ""); body != nil {
			e.head.Header, e.head.Length, e.head.Stored, e.replaced = describePage(e.head.Header, page), lengthOf(body), nil, true
		}
	}
	if err := e.edit(); err != nil {
		return err
	}
	err := e.Responder.Head(&e.head)
	if response.Supplied = e.head.Supplied; err == nil && !e.call.request.Is("HEAD") {
		err = writeAll(e.Responder, body)
	}
	return err
}

func (e *responseEditor) Switch(response *message.Response) (message.Tunnel, error) {
	copyHead(&e.head, response)
	if err := e.edit(); err != nil {
		return message.Tunnel{}, err
	}
	return e.Responder.Switch(&e.head)
}

// copyHead reuses the room of to's header.
func copyHead(to, response *message.Response) {
	header := to.Header[:0]
	header = append(header, response.Header...)
	*to = *response
	to.Header = header
}

// edit changes e.head. The request's identifier goes on first, for rules to read or change.
func (e *responseEditor) edit() error {
	c := e.call
	if !c.editsResponse {
		return nil
	}
	c.client.identify(&e.head)
	editor, fits := rules.Editor{Header: e.head.Header, Text: c.text}, true
	c.spoilt = c.underRules(func() error {
		subject := c.subjectWith(e.head.Header)
		for _, rule := range c.ruleRun.Matched {
			fits = fits && editor.Apply(rule.ResponseHeaders, subject)
		}
		return nil
	})
	if !fits {
		c.spoilt = errRulesResponse
	}
	if c.spoilt != nil {
		c.editsResponse = false
		return c.spoilt
	}
	e.head.Header, c.text, c.client.identified = editor.Finish(), editor.Text, true
	return nil
}

func (e *responseEditor) Write(piece []byte) error {
	if e.replaced {
		return nil
	}
	return e.Responder.Write(piece)
}

// WriteSpan implements message.SpanWriter.
func (e *responseEditor) WriteSpan(span message.Span) (int64, error) {
	if e.replaced {
		return 0, message.ErrNoSpans
	}
	return message.WriteSpan(e.Responder, span)
}

func (e *responseEditor) End(trailer message.Header) error {
	if e.replaced {
		trailer = nil
	}
	return e.Responder.End(trailer)
}
