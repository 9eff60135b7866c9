package action

import (
	"bytes"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/origin"
	"github.com/bulkhead/bulkhead/internal/match"
	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/contract"
)

// Scene is a request as its first script is to see it. Its text must last until Reset.
type Scene struct {
	// Request is what the origin would get, and Path stands for that of its target.
	Request *message.Request
	Path    []byte
	Subject *match.Subject
	Facts   contract.Facts
	// Group is nil where the edge answers by itself.
	Group *origin.Group
}

// Begin builds the event, and chooses each action's version.
func (c *Chain) Begin(owner Owner, scene Scene) {
	r, h, e := scene.Request, &c.request, &c.first
	h.show("host", r.Host)
	for i := range r.Header {
		h.show(h.line(&r.Header[i]), r.Header[i].Value)
	}
	if r.SaysLength {
		h.showLength(r.Length)
	}
	if len(r.Upgrade) > 0 {
		h.show("upgrade", r.Upgrade)
	}
	_, query, _ := bytes.Cut(r.Target, []byte("?"))
	contract.SetTarget(e, contract.View(scene.Path), contract.View(query))
	e.Method, e.Headers, e.Origin = contract.View(r.Method), h.shown.List, sandbox.NoOrigin
	if e.Context = contract.AppendContext(e.Context, scene.Subject, scene.Facts); scene.Group != nil {
		scene.Group.Healthy(scene.Facts.Now, func(o origin.Choice) {
			e.Origins = append(e.Origins, sandbox.Origin{ID: o.Index, Weight: o.Weight, Priority: o.Priority, Name: contract.OriginName(contract.View(o.URL))})
		})
	}
	for i := range c.steps {
		c.steps[i].version = c.steps[i].action.version(e.Headers)
	}
	c.owner, c.event = owner, e
	owner.Hold(weigh(e))
}

// Changes is what scripts have made of a request, beyond its header and method. A part
// that they have left alone is nil.
type Changes struct {
	Path, Host []byte
	// Query has its question mark, unless it is empty.
	Query      []byte
	DroppedVia bool
}

// Edit gives the Scene's request the header and method that scripts have left, and returns the rest.
func (c *Chain) Edit(r *message.Request) (changes Changes) {
	was, e := &c.first, c.event
	r.Header = c.request.patch(r.Header, e.Headers)
	if e.Method != was.Method {
		// Some origins refuse such a request unless it says that it has no body.
		r.Method = bytesOf(e.Method)
		r.SaysLength = r.SaysLength || r.Body == nil && (r.Is("POST") || r.Is("PUT") || r.Is("PATCH"))
	}
	if e.URI != was.URI {
		changes.Path = bytesOf(e.URI)
	}
	if e.Query != was.Query {
		if changes.Query = []byte{}; e.Query != "" {
			changes.Query = []byte("?" + e.Query)
		}
	}
	if host, changed := c.changed("host"); changed {
		changes.Host = bytesOf(host)
	}
	_, changes.DroppedVia = c.changed("via")
	return changes
}

func (c *Chain) changed(name string) (value string, changed bool) {
	was, _ := contract.Lookup(c.first.Headers, name)
	value, _ = contract.Lookup(c.event.Headers, name)
	return value, value != was
}

// Answer appends the header of a script's answer, which Response then does not add again.
func (c *Chain) Answer(header message.Header) message.Header {
	for _, p := range c.event.ResponseHeaders {
		header = appendLine(header, p.Name, p.Value)
	}
	for _, cookie := range c.event.Cookies {
		header = appendLine(header, "set-cookie", cookie)
	}
	c.event.ResponseHeaders, c.event.Cookies = nil, nil
	return header
}
