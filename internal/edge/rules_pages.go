package edge

import (
	"slices"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/rules"
)

// smallPage is the largest error page that is sent with a refusal for load, which must stay cheap.
const smallPage = 32 << 10

var contentTypeName = []byte("Content-Type")

// errorPages returns nil for a tenant that has none. One that is sealed shows none.
func (t *Tenant) errorPages() *rules.Pages {
	if t.image.ErrorPagesLength() == 0 || t.network == nil {
		return nil
	}
	if t.pages.Load() == nil {
		t.pages.CompareAndSwap(nil, rules.LoadPages(&t.image.Tenant))
	}
	return t.pages.Load()
}

// errorPages returns those that the request's client may be shown, or nil.
func (c *call) errorPages() *rules.Pages {
	if c.tenant == nil {
		return nil
	}
	if pages := c.tenant.errorPages(); pages != nil && !c.request.Header.IsGRPC() {
		return pages
	}
	return nil
}

// originPages is errorPages, where some replace origins' bodies.
func (c *call) originPages() *rules.Pages {
	if pages := c.errorPages(); pages != nil && pages.ForOrigins {
		return pages
	}
	return nil
}

// fillPage returns a page's pieces, or nil while the feature is switched off.
func (c *call) fillPage(page *rules.Page, status int, cause string) [][]byte {
	facts := rules.Facts{Status: status, Error: cause, RequestID: c.client.id, Host: c.host, Path: c.rawPath(), Client: c.clientAddress()}
	if c.server.ruleBreaker.Run(&c.tenant.packed, func() error {
		c.pieces, c.text = page.Fill(c.pieces[:0], c.text, &facts)
		return nil
	}) != nil {
		return nil
	}
	return c.pieces
}

// describePage makes a header, in place, that of a page instead of its own body.
func describePage(header message.Header, page *rules.Page) message.Header {
	header = slices.DeleteFunc(header, func(f message.Field) bool {
		return f.Known == message.ContentType || slices.ContainsFunc([]string{
			"Content-Encoding", "Content-Language", "Content-Disposition", "Content-Digest", "Repr-Digest", "Content-MD5", "ETag", "Last-Modified", "Trailer",
		}, func(name string) bool { return message.EqualFold(f.Name, name) })
	})
	return append(header, message.Field{Name: contentTypeName, Value: page.ContentType, Known: message.ContentType})
}

// answerFailure tells the client of a failure, with the tenant's page if it has one.
func (c *call) answerFailure(failure *message.Failure) {
	response, body := failure.Response()
	page := c.pageFor(response.Status)
	if failure == c.block {
		response.Status, page = c.blockResponse()
	}
	c.header, c.client.passedOn, c.client.identified, c.out = c.withCacheStatus(response.Header), false, false, &c.client
	forLoad := failure.Cause == message.Overloaded || response.Status == 429 || failure.Cause == message.Blocked
	if forLoad && c.scripted {
		c.chain.SkipResponse()
	}
	c.editResponse(nil)
	if page == nil || forLoad && failure != c.block && page.Size > smallPage {
		_ = c.answer(response.Status, body) // the first failure is the one to report
	} else {
		_ = c.answerWithPage(page, response.Status, failure.Cause.String(), body)
	}
}

// answerOrPage is answer, but an error with no body of its own gets the tenant's page.
func (c *call) answerOrPage(status int, body []byte) *message.Failure {
	if status >= 400 && len(body) == 0 {
		if page := c.pageFor(status); page != nil {
			return c.answerWithPage(page, status, "", nil)
		}
	}
	return c.answer(status, body)
}

func (c *call) pageFor(status int) *rules.Page {
	if pages := c.errorPages(); pages != nil {
		return pages.For(status)
	}
	return nil
}

func (c *call) answerWithPage(page *rules.Page, status int, cause string, otherwise []byte) *message.Failure {
	body := c.fillPage(page, status, cause)
	if body == nil {
		return c.answer(status, otherwise)
	}
	c.header = describePage(c.header, page)
	return c.answer(status, body...)
}
