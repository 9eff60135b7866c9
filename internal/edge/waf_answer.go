package edge

import (
	"bytes"
	"errors"
	"net/http"
	"strings"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/rules"
	"github.com/bulkhead/bulkhead/internal/edge/waf/challenge"
	"github.com/bulkhead/bulkhead/internal/image/fb"
)

var (
	noStoreField    = message.NewField([]byte("Cache-Control"), []byte("no-store"))
	challengeHeader = message.Header{
		noStoreField,
		message.NewField(contentTypeName, []byte("text/html; charset=utf-8")),
		message.NewField([]byte("Content-Security-Policy"), challenge.Policy),
		message.NewField([]byte("Proxy-Status"), []byte("bulkhead; error="+message.Forbidden.String()+`; details="the client must pass a JavaScript challenge"`)),
	}
	blockPage = rules.NewPage([]byte("text/plain; charset=utf-8"), []byte("This request was blocked by the site's firewall.\nRequest id: {request_id}\n"))
)

// stop answers a request that the firewall does not let through.
func (c *call) stop() *message.Failure {
	switch found := &c.guard.Finding; {
	case found.Action == fb.FirewallActionChallenge:
		mark := len(c.text)
		c.text, c.header = c.policy.Challenge.AppendPage(c.text, c.guard.Client(), c.start), append(c.header, challengeHeader...)
		return c.answer(http.StatusForbidden, c.text[mark:])
	case found.Action == fb.FirewallActionRedirect && found.Redirect != nil:
		if location := c.location(found.Redirect); len(location) <= message.MaxTarget && !c.isHere(location) {
			c.header = append(c.header, message.Field{Name: locationName, Value: location}, noStoreField)
			return c.answer(found.Redirect.Status)
		}
		found.Action = fb.FirewallActionBlock
	}
	return c.blocked()
}

// isHere reports whether a URL is the request's own, so that a redirect would never end.
func (c *call) isHere(location []byte) bool {
	location, _, _ = bytes.Cut(location, []byte("#"))
	scheme, rest, _ := bytes.Cut(location, []byte("://"))
	authority, same := bytes.CutSuffix(rest, c.request.Target)
	return same && bytes.EqualFold(authority, c.request.Host) && (string(scheme) == "https") == c.secure
}

// blocked returns the failure of a blocked request. The client is not told the rule.
func (c *call) blocked() *message.Failure {
	found := &c.guard.Finding
	if err := c.subject().Err(); err != nil {
		return message.Refusal(message.BadRequest, err.Error())
	}
	detail := strings.TrimSuffix("firewall rule "+found.Rule+": "+found.Field, ": ")
	c.block = &message.Failure{Cause: message.Forbidden, Hint: "the firewall blocked the request", Err: errors.New(detail), RetryAfter: found.Wait}
	return c.block
}

// blockResponse returns the status and the page of c.block. A gRPC client gets none.
func (c *call) blockResponse() (int, *rules.Page) {
	status := c.guard.Status
	if c.request.Header.IsGRPC() {
		return http.StatusForbidden, nil
	}
	if c.policy.Page != nil {
		return status, c.policy.Page
	}
	if page := c.pageFor(status); page != nil && (c.guard.Wait == 0 || page.Size <= smallPage) {
		return status, page
	}
	return status, blockPage
}
