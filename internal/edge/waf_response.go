package edge

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/share"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
	"github.com/bulkhead/bulkhead/internal/edge/waf/managed"
	"github.com/bulkhead/bulkhead/internal/match"
)

// The rules see responseLimit of a body, or what has come responseWait after its first pause.
const responseLimit, responseWait = 64 << 10, time.Second

// inspectsResponse is for a request that the managed rules have seen.
func (c *call) inspectsResponse() bool {
	return c.policy.Tuning.Responses && c.firewallError == nil && !c.explained
}

// askForReadable leaves, in place, only the codings that readable undoes.
func (c *call) askForReadable(header message.Header) {
	for i := range header {
		if !message.EqualFold(header[i].Name, "Accept-Encoding") {
			continue
		}
		mark := len(c.text)
		for item := range header[i : i+1].FindItems("Accept-Encoding") {
			if message.HasPrefixFold(item, "gzip") || message.HasPrefixFold(item, "deflate") {
				c.text = append(append(c.text, item...), ", "...)
			}
		}
		if len(c.text) == mark {
			c.text = append(c.text, "identity"...)
		}
		header[i].Value = bytes.TrimSuffix(c.text[mark:], []byte(", "))
	}
}

// responseGate is the Responder that passes nothing of a response on until the managed
// rules have seen its head and, if it is text, the start of its body.
type responseGate struct {
	message.Responder
	call *call

	// mu keeps the timer, which opens the gate while the sender waits for its origin, apart from the sender.
	mu      sync.Mutex
	timer   *time.Timer
	watcher sock.Watcher
	// head is nil unless it is being held, with body. They are copies, for which held bytes are charged.
	head *message.Response
	body []byte
	held int
	// err, unless nil, is why no more is taken.
	err error
}

// gateResponse puts a gate in front of c.out. It must be closed before the request is finished.
func (c *call) gateResponse() *responseGate {
	g := &responseGate{Responder: c.out, call: c}
	c.out = g
	return g
}

func (g *responseGate) Head(response *message.Response) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if message.Bodiless(g.call.request, response.Status) || !managed.InspectsResponse(string(response.Header.Get(message.ContentType))) {
		if g.err = g.call.testResponse(response, nil); g.err != nil {
			return g.err
		}
		return g.Responder.Head(response)
	}
	g.head = &message.Response{
		Status: response.Status, Reason: bytes.Clone(response.Reason), Header: slices.Clone(response.Header),
		Length: response.Length, Stored: bytes.Clone(response.Stored),
	}
	size := 0
	for i := range g.head.Header {
		field := &g.head.Header[i]
		field.Name, field.Value = bytes.Clone(field.Name), bytes.Clone(field.Value)
		size += len(field.Name) + len(field.Value)
	}
	return g.hold(size)
}

func (g *responseGate) Switch(response *message.Response) (message.Tunnel, error) {
	if err := g.call.testResponse(response, nil); err != nil {
		return message.Tunnel{}, err
	}
	return g.Responder.Switch(response)
}

func (g *responseGate) Write(piece []byte) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.head != nil {
		taken, before := min(len(piece), responseLimit-len(g.body)), cap(g.body)
		g.body, piece = append(g.body, piece[:taken]...), piece[taken:]
		if g.hold(cap(g.body)-before) == nil && (len(g.body) == responseLimit || int64(len(g.body)) == g.head.Length) {
			g.open()
		}
	}
	if g.err != nil || len(piece) == 0 {
		return g.err
	}
	return g.Responder.Write(piece)
}

// WriteSpan implements message.SpanWriter.
func (g *responseGate) WriteSpan(span message.Span) (int64, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.head != nil || g.err != nil {
		return 0, message.ErrNoSpans
	}
	return message.WriteSpan(g.Responder, span)
}

func (g *responseGate) Flush() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.head == nil && g.err == nil {
		return g.Responder.Flush()
	}
	if g.head != nil && g.timer == nil {
		g.timer = time.AfterFunc(responseWait, g.expire)
	}
	return g.err
}

func (g *responseGate) End(trailer message.Header) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.head != nil {
		g.open()
	}
	if g.err != nil {
		return g.err
	}
	return g.Responder.End(trailer)
}

func (g *responseGate) Watch(w sock.Watcher) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.watcher = w
	g.Responder.Watch(w)
}

func (g *responseGate) expire() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.head == nil {
		return
	}
	g.call.label.Wear()
	if g.open(); g.err == nil {
		g.err = g.Responder.Flush()
	}
	if g.err != nil && g.watcher != nil {
		g.watcher.Gone(true) // which ends the sender's wait
	}
}

// open judges what is held, and sends it if it may.
func (g *responseGate) open() {
	if g.err = g.call.testResponse(g.head, g.body); g.err == nil {
		g.err = g.Responder.Head(g.head)
	}
	if g.err == nil {
		g.err = writeAll(g.Responder, [][]byte{g.body})
	}
	g.drop()
}

// hold charges for more memory, or refuses the request.
func (g *responseGate) hold(bytes int) error {
	if g.held += bytes; !g.call.charge.HoldAhead(bytes) {
		g.call.spoilt, g.err = errShed, errShed
		g.drop()
	}
	return g.err
}

func (g *responseGate) drop() {
	if g.timer != nil {
		g.timer.Stop()
	}
	g.call.charge.HoldAhead(-g.held)
	g.head, g.body, g.held = nil, nil, 0
}

// close discards what a response that failed has left. The timer then leaves the call alone.
func (g *responseGate) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.drop()
}

// testResponse returns an error, and sets c.spoilt, if the response may not be sent.
func (c *call) testResponse(head *message.Response, body []byte) error {
	phase := c.crumb.Phase()
	defer c.crumb.Enter(phase)
	err := c.server.firewallBreaker.Run(&c.tenant.packed, func() error { return c.inspectResponse(head, body) })
	if c.inspection.Release() && c.inspectionMemory > 0 {
		c.holdForInspection(-c.inspectionMemory)
	}
	if c.spoilt = c.conclude(err); c.stopped {
		c.spoilt = c.blocked()
	}
	if c.spoilt != nil {
		return c.spoilt
	}
	return nil
}

// inspectResponse takes turns as inspect does. It is never shed, since the origin has done
// its work, and it leaves the watch for the client to the sender.
func (c *call) inspectResponse(head *message.Response, body []byte) error {
	if account := c.charge.Account(); account != nil {
		take := func() {
			c.crumb.Enter(board.Waiting)
			c.inspector, _ = account.Take(share.Sequel)
			c.crumb.Enter(board.Routing)
			c.turnBegan = board.Now()
		}
		take()
		c.inspectee.Pause = func() { c.endInspectionTurn(); take() }
		defer func() { c.endInspectionTurn(); c.inspectee.Pause = nil }()
	}
	fields, asked := appendMatchFields(nil, head.Header), len(c.inspection.Rules)
	if coding := head.Header.Find("Content-Encoding"); coding != nil {
		if body = readable(body, string(coding)); len(body) > 0 { // the rules skip a body that has this field
			fields = slices.DeleteFunc(fields, func(f match.Field) bool { return message.EqualFold(f.Name, "Content-Encoding") })
		}
	}
	c.inspection.Resume()
	err := c.inspection.Response(head.Status, fields, body)
	if err == nil {
		c.guard.JudgeResponse(c.inspection.Verdict, asked)
	}
	return err
}

// readable returns as much as can be decoded of a body's start, up to the limit.
func readable(body []byte, coding string) []byte {
	var decoder io.Reader = bytes.NewReader(body)
	var err error
	switch strings.ToLower(coding) {
	case "", "identity":
		return body
	case "gzip", "x-gzip":
		decoder, err = gzip.NewReader(decoder)
	case "deflate":
		decoder, err = zlib.NewReader(decoder)
	default:
		return nil
	}
	if err != nil {
		return nil
	}
	plain, _ := io.ReadAll(io.LimitReader(decoder, responseLimit)) // a start ends in an error
	return plain
}
