package action

import (
	"net/netip"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/match"
	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/contract"
)

// stand is an Owner whose sandbox is a function, which works on a copy of the event.
type stand struct {
	script func(*sandbox.Event) *sandbox.Failure
	jobs   []sandbox.Job
	notes  []Note
}

func (s *stand) Run(job sandbox.Job) (outcome sandbox.Outcome) {
	s.jobs = append(s.jobs, job)
	e := *job.Event
	e.Headers, e.ResponseHeaders, e.Cookies = slices.Clone(e.Headers), slices.Clone(e.ResponseHeaders), slices.Clone(e.Cookies)
	if outcome.Failure = s.script(&e); outcome.Failure == nil {
		outcome.Event = &e
	}
	return outcome
}

func (s *stand) Write(note Note)   { s.notes = append(s.notes, note) }
func (*stand) Hold(int)            {}
func (*stand) Count(sandbox.Cause) {}

func newAction(name string) *Action {
	action := &fb.ActionT{Name: name, OnRequest: true, OnResponse: true, Timeout: int64(sandbox.DefaultTimeout), Versions: []*fb.ActionVersionT{{Name: "default", Code: "the stand runs none"}}}
	img, err := image.Open(image.Encode(&fb.TenantT{Name: "a", Actions: []*fb.ActionT{action}}))
	if err != nil {
		panic(err)
	}
	return &Load(&img.Tenant).Actions[0]
}

func headerOf(texts ...string) (header message.Header) {
	for pair := range slices.Chunk(texts, 2) {
		header = append(header, message.NewField([]byte(pair[0]), []byte(pair[1])))
	}
	return header
}

func sceneOf(header message.Header) Scene {
	r := &message.Request{Method: []byte("GET"), Target: []byte("/p?q"), Host: []byte("a.test"), Header: header}
	s := new(match.Subject)
	s.Reset()
	s.Method, s.Target, s.Authority, s.Host, s.Version = r.Method, r.Target, r.Host, r.Host, "1.1"
	s.Socket = netip.MustParseAddrPort("192.0.2.1:1234")
	s.Client = s.Socket.Addr()
	return Scene{Request: r, Path: r.Target[:2], Subject: s, Facts: contract.Facts{Now: time.Now()}}
}

func begin(owner Owner, scene Scene, actions ...*Action) *Chain {
	c := new(Chain)
	for _, a := range actions {
		c.Add(a)
	}
	c.Begin(owner, scene)
	return c
}
