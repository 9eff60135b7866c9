package cache

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/depot"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/origin"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/match"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

const testChunk = 1000

// site is a tenant with one origin, which is a handler. Its stores stand for workers.
type site struct {
	t       testing.TB
	stores  []*Store
	policy  *Policy
	handler http.HandlerFunc
	jobs    sync.WaitGroup
	asked   atomic.Int64
	// down, unless nil, is the failure of every trip.
	down     atomic.Pointer[message.Failure]
	draining atomic.Bool
	// cookie is the name of the affinity cookie that each response gets.
	cookie string
}

func newSite(t testing.TB, handler http.HandlerFunc) *site { return newSiteOf(t, 64<<20, handler) }

func newSiteOf(t testing.TB, share int64, handler http.HandlerFunc) *site {
	s := &site{t: t, handler: handler}
	partition := depot.Open(depot.Options{}).Partition("site", share)
	for range 2 {
		store := NewStore(partition, nil, s, new(board.Counters))
		store.chunk = testChunk
		s.stores = append(s.stores, store)
	}
	t.Cleanup(s.jobs.Wait)
	return s.set(func(*fb.CachePolicyT) {})
}

func (s *site) set(edit func(*fb.CachePolicyT)) *site {
	settings, builder := fb.CachePolicyT{Ttl: -1, DefaultTtl: -1}, flatbuffers.NewBuilder(0)
	edit(&settings)
	builder.Finish(settings.Pack(builder))
	var err error
	s.policy, err = NewPolicy(fb.GetRootAsCachePolicy(builder.FinishedBytes(), 0))
	testkit.Check(s.t, err)
	return s
}

var siteName = []byte("default")

func (s *site) Go(job func())  { s.jobs.Go(job) }
func (s *site) Draining() bool { return s.draining.Load() }
func (*site) Refreshed(bool)   {}
func (*site) Name() []byte     { return siteName }
func (s *site) Cookie() string { return s.cookie }

// headers answers with these fields, and a body that counts the requests.
func headers(lines ...string) http.HandlerFunc {
	var count atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) {
		for _, line := range lines {
			name, value, _ := strings.Cut(line, ": ")
			w.Header().Add(name, value)
		}
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(fmt.Sprint("response ", count.Add(1))))
	}
}

// wire is the ResponseWriter of an origin. To panic with http.ErrAbortHandler is to break off.
type wire struct {
	site   *site
	trip   *origin.Trip
	header http.Header
	begun  bool
	err    error
	gone   chan struct{}
	once   sync.Once
}

func (w *wire) Header() http.Header { return w.header }
func (w *wire) Gone(bool)           { w.once.Do(func() { close(w.gone) }) }

func (w *wire) WriteHeader(status int) {
	if w.begun {
		return
	}
	response := message.Response{Status: status, Length: message.UnknownLength}
	if length, err := strconv.ParseInt(w.header.Get("Content-Length"), 10, 64); err == nil {
		response.Length = length
	}
	for name, values := range w.header {
		for _, value := range values {
			response.Header = append(response.Header, field(name, value))
		}
	}
	if response.Header = response.Header.EndToEnd(); w.site.cookie != "" {
		response.Header, w.trip.SessionFields = append(response.Header, field("Set-Cookie", w.site.cookie+"=1")), 1
	}
	w.begun, w.err = true, w.trip.Client.Head(&response)
}

func (w *wire) Write(text []byte) (int, error) {
	w.WriteHeader(200)
	for piece := range slices.Chunk(text, 333) {
		if w.err == nil {
			w.err = errors.Join(w.trip.Client.Write(piece), w.trip.Client.Flush())
		}
	}
	return len(text), w.err
}

func (s *site) Forward(t *origin.Trip) (failure *message.Failure) {
	s.asked.Add(1)
	t.Attempts++
	if failure := s.down.Load(); failure != nil {
		return failure
	}
	request := httptest.NewRequest(string(t.Request.Method), string(t.Request.Target), nil)
	for _, f := range t.Request.Header {
		request.Header.Add(string(f.Name), string(f.Value))
	}
	w := &wire{site: s, trip: t, header: http.Header{}, gone: make(chan struct{})}
	t.Client.Watch(w)
	defer t.Client.Watch(nil)
	defer func() {
		if cause := recover(); cause != nil && cause != http.ErrAbortHandler { //nolint:errorlint // never wrapped
			panic(cause)
		} else if w.err != nil {
			failure = clientGone(w.err)
		} else if cause != nil {
			failure = &message.Failure{Cause: message.ResponseIncomplete}
		}
	}()
	s.handler(w, request)
	if w.WriteHeader(200); w.err == nil {
		w.err = t.Client.End(nil)
	}
	return nil
}

// visit is a client, and what it got.
type visit struct {
	status  int
	length  int64
	header  http.Header
	failure *message.Failure
	ended   bool
	// beforeWrite, unless nil, is called with what has come so far.
	beforeWrite func(got int) error

	mu      sync.Mutex
	body    bytes.Buffer
	watcher sock.Watcher
	left    bool
}

func (v *visit) Head(response *message.Response) error {
	if v.status != 0 {
		panic("a second head")
	}
	v.status, v.length, v.header = response.Status, response.Length, http.Header{}
	for _, f := range response.Header {
		v.header.Add(string(f.Name), string(f.Value))
	}
	clear(response.Header) // as the layers above may
	return nil
}

func (v *visit) Write(piece []byte) error {
	if v.beforeWrite != nil {
		if err := v.beforeWrite(len(v.text())); err != nil {
			return err
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	_, err := v.body.Write(piece)
	return err
}

func (v *visit) text() string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.body.String()
}

func (v *visit) Watch(w sock.Watcher) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.watcher = w; w != nil && v.left {
		w.Gone(true)
	}
}

func (v *visit) leave() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.left = true; v.watcher != nil {
		v.watcher.Gone(true)
	}
}

func (v *visit) End(message.Header) error      { v.ended = true; return nil }
func (*visit) Interim(*message.Response) error { return nil }
func (*visit) Flush() error                    { return nil }
func (*visit) Abort()                          {}
func (*visit) Switch(*message.Response) (message.Tunnel, error) {
	return message.Tunnel{}, errors.ErrUnsupported
}

// says returns the response's Cache-Status, less the name and the time to live.
func (v *visit) says() string {
	status, _, _ := strings.Cut(strings.TrimPrefix(v.header.Get("Cache-Status"), "bulkhead; "), "; ttl=")
	return status
}

func (s *site) order(worker int, client message.Responder, request string, lines ...string) Order {
	method, target, _ := strings.Cut(request, " ")
	path, _, _ := strings.Cut(target, "?")
	trip := &origin.Trip{Client: client, Start: time.Now(), Request: message.Request{Method: []byte(method), Target: []byte(target), Host: []byte("site.test")}}
	subject := &match.Subject{Request: match.Request{Method: trip.Request.Method, Target: trip.Request.Target}}
	for _, line := range lines {
		if name, value, _ := strings.Cut(line, ": "); name == "Host" {
			trip.Request.Host = []byte(value)
		} else {
			trip.Request.Header = append(trip.Request.Header, field(name, value))
			subject.Header = append(subject.Header, match.Field{Name: []byte(name), Value: []byte(value)})
		}
	}
	return Order{Store: s.stores[worker%2], Policy: s.policy, Trip: trip, Origin: s, Owner: s, Host: []byte("site.test"), Path: []byte(path), Subject: subject}
}

func (s *site) serve(worker int, v *visit, request string, lines ...string) *visit {
	x := Exchange{Order: s.order(worker, v, request, lines...)}
	v.failure = x.Serve()
	x.Reset()
	return v
}

// ask returns once all that the request began has ended.
func (s *site) ask(request string, lines ...string) *visit {
	defer s.jobs.Wait()
	return s.serve(0, new(visit), request, lines...)
}

// expect checks what a request gets, as "status, Cache-Status, body".
func (s *site) expect(want, request string, lines ...string) *visit {
	s.t.Helper()
	v := s.ask(request, lines...)
	got := fmt.Sprintf("%d, %s, %s", v.status, v.says(), v.text())
	if v.failure != nil {
		got = v.failure.Cause.String()
	}
	if got != want {
		s.t.Errorf("%s %q:\n got %s\nwant %s", request, lines, got, want)
	}
	return v
}

func (s *site) expectAsked(want int64) {
	s.t.Helper()
	if got := s.asked.Load(); got != want {
		s.t.Errorf("the origin got %d requests, want %d", got, want)
	}
}

// crowd starts count requests, spread over the workers, and returns what waits for them.
func (s *site) crowd(count int, request string, lines func(i int) []string) (visits []*visit, wait func()) {
	var all sync.WaitGroup
	for i := range count {
		var own []string
		if lines != nil {
			own = lines(i)
		}
		v := new(visit)
		visits = append(visits, v)
		all.Go(func() { s.serve(i, v, request, own...) })
	}
	return visits, all.Wait
}
