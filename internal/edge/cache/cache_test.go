package cache

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/image/fb"
)

const minute = "Cache-Control: max-age=60"

var errDown = &message.Failure{Cause: message.ConnectionRefused, Retry: message.Always}

// inBubble runs a test on a clock that moves only when all its goroutines wait.
func inBubble(t *testing.T, test func(*testing.T)) {
	t.Parallel()
	synctest.Test(t, test)
}

func TestLifeOfAResponse(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		s := newSite(t, headers(minute, `ETag: "a"`, "Cache-Status: inner; hit", "X-Request-Id: theirs"))
		const inner = "inner; hit, bulkhead; "
		s.expect("200, "+inner+"fwd=uri-miss; stored, response 1", "GET /a")
		time.Sleep(10 * time.Second)
		hit := s.expect("200, "+inner+"hit, response 1", "GET /a")
		if h := hit.header; h.Get("Age") != "10" || !strings.HasSuffix(h.Get("Cache-Status"), "ttl=50") || h.Get("X-Request-Id") != "" || h.Get("Date") == "" {
			t.Errorf("a hit has %v", h)
		}
		if head := s.expect("200, "+inner+"hit, ", "HEAD /a"); head.length != 10 {
			t.Errorf("a HEAD has a length of %d", head.length)
		}
		s.expect("304, "+inner+"hit, ", "GET /a", `If-None-Match: "b", W/"a"`)
		s.expect("206, "+inner+"hit, se 1", "GET /a", "Range: bytes=-4")
		s.expect("200, "+inner+"hit, response 1", "GET /a", "Range: bytes=0-1", `If-Range: "b"`)
		s.expect("200, "+inner+"hit, response 1", "GET /a", "Range: bytes=0-1,3-4")
		s.expect("416, "+inner+"hit, ", "GET /a", "Range: bytes=10-")
		s.expectAsked(1)
		s.expect("200, "+inner+"fwd=request; fwd-status=304, response 1", "GET /a", "Cache-Control: no-cache")
		time.Sleep(time.Minute)
		s.expect("200, "+inner+"hit, response 1", "GET /a", "Cache-Control: max-stale=5")
		s.expect("200, "+inner+"fwd=stale; fwd-status=304, response 1", "GET /a")
		s.expect("200, "+inner+"hit, response 1", "GET /a")
		s.expect("proxy_internal_response", "GET /b", "Cache-Control: only-if-cached")
		s.expectAsked(3)
	})
}

func TestWhatIsShared(t *testing.T) {
	t.Parallel()
	const signedIn = "Authorization: Bearer x"
	hour := func(p *fb.CachePolicyT) { p.Ttl = int64(time.Hour) }
	fallback := func(p *fb.CachePolicyT) { p.DefaultTtl = int64(time.Hour) }
	for _, c := range []struct {
		shared        bool
		response      []string
		first, second string
		edit          func(*fb.CachePolicyT)
	}{
		{shared: true, response: []string{minute}, first: "Cookie: a=b"},
		{shared: true, response: []string{"Last-Modified: Mon, 01 Jan 2001 00:00:00 GMT"}},
		{shared: true, response: []string{"Cache-Control: no-store", "CDN-Cache-Control: max-age=60"}},
		{shared: true, response: []string{minute + ", public"}, first: signedIn},
		{shared: true, response: []string{minute}, first: signedIn, edit: func(p *fb.CachePolicyT) { p.ShareAuthorized = true }},
		{shared: true, response: []string{minute, "Set-Cookie: a=b"}, edit: func(p *fb.CachePolicyT) { p.StripCookies = true }},
		{shared: true, response: []string{minute}, second: "Cache-Control: no-store", edit: func(p *fb.CachePolicyT) { p.IgnoreClientDirectives = true }},
		{shared: true, response: []string{"Cache-Control: max-age=0", "Age: 9999"}, edit: hour},
		{shared: true, edit: fallback},
		{shared: true, response: []string{minute}, first: "X-Real-IP: 192.0.2.1", second: "Forwarded: for=192.0.2.2"},
		{},
		{response: []string{"Cache-Control: max-age=0"}, edit: fallback},
		{response: []string{minute}, edit: func(p *fb.CachePolicyT) { p.Ttl = 0 }},
		{response: []string{"Cache-Control: private"}, edit: hour},
		{response: []string{"Cache-Control: no-store"}, edit: hour},
		{response: []string{"Cache-Control: no-cache"}, edit: hour},
		{response: []string{"Set-Cookie: a=b"}, edit: hour},
		{first: signedIn, edit: hour},
		{response: []string{"Cache-Control: private", "CDN-Cache-Control: max-age=60"}},
		{response: []string{minute + "; private"}},
		{response: []string{minute + `, private="X-User"`}},
		{response: []string{minute + ", public", "Set-Cookie: a=b"}},
		{response: []string{minute, "Vary: *"}},
		{response: []string{minute, "Content-Type: text/event-stream"}},
		{response: []string{minute, "Content-Encoding: gzip"}, first: "Accept-Encoding: gzip"},
		{response: []string{minute}, first: signedIn, second: signedIn},
		{response: []string{minute}, second: signedIn},
		{response: []string{minute}, first: "Client-Cert: :AA==:"},
		{response: []string{minute}, first: "Cache-Control: no-store"},
		{response: []string{minute}, first: "Host: site.test:81"},
		{response: []string{minute}, first: "X-Forwarded-Host: other.test"},
		{response: []string{minute}, first: "X-Forwarded-Prefix: /other"},
		{response: []string{minute}, first: "Forwarded: for=192.0.2.1;host=other.test"},
		{response: []string{minute}, first: "X-HTTP-Method-Override: DELETE"},
	} {
		s := newSite(t, headers(c.response...))
		if c.edit != nil {
			s.set(c.edit)
		}
		s.ask("GET /", c.first)
		second := s.ask("GET /", c.second)
		if shared := second.text() == "response 1"; shared != c.shared || shared && second.header.Get("Set-Cookie") != "" {
			t.Errorf("%+v: the second client got %q with %v", c, second.text(), second.header)
		}
	}
}

func TestOverridesLeaveErrorsAlone(t *testing.T) {
	t.Parallel()
	for _, status := range []int{302, 403, 404, 500, 503} {
		s := newSite(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
		s.set(func(p *fb.CachePolicyT) { p.Ttl = int64(time.Hour) })
		s.ask("GET /")
		s.expect(fmt.Sprint(status, ", fwd=uri-miss, "), "GET /")
	}
}

func TestQueryModes(t *testing.T) {
	t.Parallel()
	var query string
	answer := headers(minute)
	s := newSite(t, func(w http.ResponseWriter, r *http.Request) { query = r.URL.RawQuery; answer(w, r) })
	s.expect("200, fwd=uri-miss; stored, response 1", "GET /?b=1&a=2")
	s.expect("200, hit, response 1", "GET /?a=2&b=1")
	s.set(func(p *fb.CachePolicyT) { p.IncludeNames = true })
	if s.expect("200, fwd=uri-miss; stored, response 2", "GET /?x=1"); query != "x=1" {
		t.Errorf("the origin got the query %q", query)
	}
	s.expect("200, hit, response 2", "GET /")
	s.set(func(p *fb.CachePolicyT) { p.IncludeNames, p.Names = true, []string{"{http_req_header_pick}"} })
	s.expect("200, fwd=vary-miss; stored, response 3", "GET /?x=1", "Pick: y")
	s.expect("200, hit, response 3", "GET /?x=2", "Pick: y")
	s.expect("200, fwd=vary-miss; stored, response 4", "GET /", "Pick: x")
}

func TestVariantsAndInvalidation(t *testing.T) {
	t.Parallel()
	answer := headers(minute, "Vary: Accept-Encoding, Cookie")
	s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			answer(w, r)
			return
		}
		w.Header().Set("Location", r.Header.Get("To"))
		if r.URL.RawQuery == "fail" {
			w.WriteHeader(400)
		}
	})
	s.cookie = "bulkhead-1"
	fill := func(want string) {
		t.Helper()
		for i := range 20 {
			if v := s.ask("GET /a/b", fmt.Sprint("Cookie: n=", i), "Accept-Encoding: gzip, deflate, br"); !strings.HasSuffix(v.says(), want) {
				t.Fatalf("variant %d: %s, want %s", i, v.says(), want)
			}
		}
	}
	fill("stored")
	fill("hit")
	if v := s.expect("200, hit, response 8", "GET /a/b", "Cookie: bulkhead-1=1; n=7", "Accept-Encoding: br,gzip;q=0.8"); v.header.Get("Set-Cookie") != "" {
		t.Error("the affinity cookie was stored")
	}
	s.ask("POST /a/c?fail", "To: b")
	s.ask("POST /a/c", "To: http://other.test/a/b")
	fill("hit")
	s.expect("200, fwd=method, ", "POST /a/c", "To: b")
	fill("stored")
	s.ask("DELETE /a/b")
	fill("stored")
}

func TestValidationWithACookie(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		s := newSite(t, headers(minute, `ETag: "a"`))
		s.ask("GET /")
		time.Sleep(time.Hour)
		s.handler = headers(minute, `ETag: "a"`, "Set-Cookie: a=b")
		if v := s.expect("200, fwd=stale; fwd-status=304, response 1", "GET /"); v.header.Get("Set-Cookie") != "a=b" {
			t.Error("the cookie did not reach its client")
		}
		s.handler = headers(minute, `ETag: "a"`)
		if v := s.ask("GET /"); v.header.Get("Set-Cookie") != "" {
			t.Error("the cookie reached another client")
		}
	})
}

type recovering struct{ *site }

func (r recovering) Go(job func()) {
	r.site.Go(func() {
		defer func() { _ = recover() }()
		job()
	})
}

func TestAFetchThatPanicsCostsOnlyATrip(t *testing.T) {
	t.Parallel()
	s, v := newSite(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Surrogate-Capability") != "" {
			panic("a fault in the fetch")
		}
		headers(minute)(w, r)
	}), new(visit)
	x := Exchange{Order: s.order(0, v, "GET /")}
	x.Owner = recovering{s}
	defer x.Reset()
	if failure := x.Serve(); failure != nil || v.says() != "fwd=bypass; detail=switched-off" || v.text() != "response 1" {
		t.Errorf("got %q with %s: %v", v.text(), v.says(), failure)
	}
}

func TestUnsharedResponsesMeetConditionsAndRanges(t *testing.T) {
	t.Parallel()
	s := newSite(t, headers("Cache-Control: private", `ETag: "a"`))
	for range 2 {
		s.expect("206, fwd=uri-miss, spo", "GET /range", "Range: bytes=2-4")
		if v := s.ask("GET /condition", `If-None-Match: "a"`); v.status != 304 {
			t.Errorf("status %d, want 304", v.status)
		}
	}
	s.expectAsked(4)
}

func TestStale(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		answer, status := headers(minute+", stale-while-revalidate=60, stale-if-error=600"), 200
		s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
			if time.Sleep(time.Second); status == 200 {
				answer(w, r)
			} else {
				w.WriteHeader(status)
			}
		})
		s.ask("GET /")
		time.Sleep(90 * time.Second)
		expectAll := func(want string) {
			t.Helper()
			visits, wait := s.crowd(50, "GET /", nil)
			wait()
			for _, v := range visits {
				if got := v.says() + ", " + v.text(); got != want {
					t.Fatalf("got %s, want %s", got, want)
				}
			}
			s.jobs.Wait()
		}
		expectAll("hit; detail=stale-while-revalidate, response 1")
		expectAll("hit, response 2")
		s.expectAsked(2)
		time.Sleep(5 * time.Minute)
		status = 503
		expectAll("fwd=stale; fwd-status=503; detail=stale-if-error, response 2")
		s.expectAsked(4) // one for each worker
		s.down.Store(errDown)
		s.expect("200, fwd=stale; detail=stale-if-error, response 2", "GET /")
		time.Sleep(time.Hour)
		s.expect("connection_refused", "GET /")
	})
}

func TestStaleByTheTenantsLeave(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		for directives, stale := range map[string]bool{"": true, "must-revalidate": false, "proxy-revalidate": false, "s-maxage=1": false, "no-cache": false} {
			s := newSite(t, headers(minute+","+directives, `ETag: "a"`)).set(func(p *fb.CachePolicyT) { p.StaleIfError = int64(time.Hour) })
			s.ask("GET /")
			time.Sleep(2 * time.Minute)
			if s.down.Store(errDown); (s.ask("GET /").failure == nil) != stale {
				t.Errorf("%q: stale is not %v", directives, stale)
			}
		}
	})
}

// sink is a client that costs nothing.
type sink struct{ visit }

func (*sink) Head(*message.Response) error { return nil }
func (*sink) Write([]byte) error           { return nil }

func hitter(t testing.TB) func() {
	s := newSite(t, headers(minute, `ETag: "a"`, "Vary: Accept-Encoding", "Server: test", "Cache-Tag: a,b"))
	lines := []string{"Accept: */*", "Accept-Encoding: gzip, deflate, br", "User-Agent: test", "Cache-Control: max-age=600", "X-Forwarded-Host: site.test"}
	s.ask("GET /a?b=1&a=2", lines...)
	order, x := s.order(0, new(sink), "GET /a?b=1&a=2", lines...), new(Exchange)
	return func() {
		if x.Order = order; x.Serve() != nil || x.Status.Result != Hit {
			t.Fatal("no hit")
		}
		x.Reset()
	}
}

func TestAHitAllocatesNothing(t *testing.T) {
	if allocations := testing.AllocsPerRun(100, hitter(t)); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkHit(b *testing.B) {
	for hit := hitter(b); b.Loop(); {
		hit()
	}
}

func TestTaste(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil).set(func(p *fb.CachePolicyT) { p.Ttl, p.Names = 0, []string{"a", "{url_path}"} })
	for _, err := range []error{Probe(), s.policy.Taste()} {
		if err != nil {
			t.Error(err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	r := record{status: 200, header: message.Header{field("Age", "1"), field("Vary", "a")}, variant: []byte("v")}
	f.Add(r.encode())
	f.Fuzz(func(t *testing.T, meta []byte) {
		if e := decode(meta); e != nil && decode(e.encode()) == nil {
			t.Error("an entry does not read back")
		}
	})
}
