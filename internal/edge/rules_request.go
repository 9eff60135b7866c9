package edge

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/rules"
)

var (
	errRulesHead   = message.Refusal(message.HeadTooLarge, "the rules add over 64 KiB to the header of this request")
	errRulesTarget = message.Refusal(message.TargetTooLong, "the rules make a URL of over 32 KiB from this request")
	errRulesClimb  = message.Refusal(message.BadRequest, "the rewritten path would climb out of its destination")

	loopField = message.Field{Name: []byte("CDN-Loop"), Value: []byte("bulkhead")}
)

// answerByRule sends a rule's redirect or reply.
func (c *call) answerByRule(rule *rules.Rule) *message.Failure {
	if reply := rule.Reply; reply != nil {
		c.header = append(c.header, reply.Header...)
		c.maintenance = reply.Status == 503 && reply.Header.Find("Retry-After") != nil
		return c.answerOrPage(reply.Status, reply.Body)
	}
	var location []byte
	if failure := c.underRules(func() error { location = c.location(rule.Redirect); return nil }); failure != nil {
		return failure
	}
	if len(location) > message.MaxTarget {
		return errRulesTarget
	}
	c.header = append(c.header, message.Field{Name: locationName, Value: location})
	return c.answer(rule.Redirect.Status)
}

func (c *call) location(redirect *rules.Redirect) []byte {
	subject, authority := c.subject(), c.request.Host
	if secure := redirect.Secure(subject); secure != c.secure {
		mark := len(c.text)
		c.text = c.appendAuthority(c.text, secure)
		authority = c.text[mark:]
	}
	mark := len(c.text)
	c.text = redirect.AppendLocation(c.text, authority, subject)
	return c.text[mark:]
}

// appendAuthority appends the request's for the other scheme. A client that named one of
// the node's ports gets the other, and any other client the default.
func (c *call) appendAuthority(dst []byte, secure bool) []byte {
	host, named := message.CutPort(c.request.Host)
	port, usual := uint16(80), uint16(80)
	if secure {
		port, usual = c.securePort(named), 443
	} else if len(named) > 0 && string(named) == strconv.Itoa(int(c.server.HTTPSPort)) {
		port = c.server.HTTPPort
	}
	if dst = append(dst, host...); port != usual {
		dst = strconv.AppendInt(append(dst, ':'), int64(port), 10)
	}
	return dst
}

// editRequest makes the rules' changes to the trip, which is otherwise ready.
func (c *call) editRequest() (refusal *message.Failure) {
	if failure := c.underRules(func() error {
		if refusal = c.editHeader(); refusal == nil && c.request.Target[0] == '/' {
			refusal = c.rewrite()
		}
		return nil
	}); failure != nil {
		return failure
	}
	return refusal
}

func (c *call) editHeader() *message.Failure {
	editor, subject, edited := rules.Editor{Header: c.header, Text: c.text}, c.subject(), false
	for _, rule := range c.ruleRun.Matched {
		if edited = edited || rule.RequestHeaders != nil; !editor.Apply(rule.RequestHeaders, subject) {
			return errRulesHead
		}
	}
	if edited {
		c.header = slices.DeleteFunc(editor.Finish(), func(f message.Field) bool { return f.Known == message.EdgeID })
		c.text = editor.Text
		c.trip.Request.Header = c.header
	}
	if editor.Host != nil {
		c.trip.Request.Host, c.trip.KeepHost = editor.Host, true
	}
	if editor.DroppedVia {
		return c.markLoop()
	}
	return nil
}

// markLoop is for a trip that has lost its Via, by which loops are found. They are then
// found by a field that no rule or script can change.
func (c *call) markLoop() *message.Failure {
	hops := 0
	for _, field := range c.header {
		if message.EqualFold(field.Name, string(loopField.Name)) {
			hops += bytes.Count(field.Value, loopField.Value)
		}
	}
	c.header, c.loopMarked = append(c.header, loopField), true
	if c.trip.Request.Header = c.header; hops >= maxHops {
		return errLoop
	}
	return nil
}

func (c *call) routedPath() rules.Routed {
	return rules.Routed{Path: &c.path, Match: c.match, Base: c.route.OriginPath()}
}

// rewrite takes the path from the last rewrite that sets one, and the query likewise.
func (c *call) rewrite() *message.Failure {
	var ofPath, ofQuery *rules.Rewrite
	for _, rule := range c.ruleRun.Matched {
		if r := rule.Rewrite; r != nil && r.Fits(c.routedPath()) {
			if r.SetsPath() {
				ofPath = r
			}
			if r.SetsQuery() {
				ofQuery = r
			}
		}
	}
	if ofPath == nil && ofQuery == nil {
		return nil
	}
	path, query := rules.CutQuery(c.trip.Request.Target)
	var contained bool
	mark := len(c.text)
	if ofPath == nil {
		c.text = append(c.text, path...)
	} else if c.text, contained = ofPath.AppendPath(c.text, c.routedPath(), c.subject(), &c.rewritten); !contained {
		return errRulesClimb
	}
	if ofQuery == nil {
		c.text = append(c.text, query...)
	} else {
		c.text = ofQuery.AppendQuery(c.text, c.subject())
	}
	if len(c.text)-mark > message.MaxTarget {
		return errRulesTarget
	}
	c.trip.Request.Target, c.pathRewrite = c.text[mark:], ofPath
	return nil
}
