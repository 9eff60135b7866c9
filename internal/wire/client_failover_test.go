package wire

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// standIn is a server that counts its requests, but for those to /healthz.
type standIn struct {
	*httptest.Server
	calls atomic.Int32
}

func newStandIn(t *testing.T, handler http.HandlerFunc) *standIn {
	s := new(standIn)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/healthz" {
			s.calls.Add(1)
		}
		_, _ = io.Copy(io.Discard, r.Body)
		handler(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func answering(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func frozen(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func dying(_ http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/healthz" {
		panic(http.ErrAbortHandler)
	}
}

func clientOf(t *testing.T, servers ...*standIn) *Client {
	var addresses []string
	for _, s := range servers {
		addresses = append(addresses, s.URL)
	}
	client, err := NewClient(strings.Join(addresses, ", "), "token")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func TestFailingOver(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		first http.HandlerFunc // nil for one that has gone
		// reads and writes say which calls go on to the second address.
		reads, writes bool
	}{
		"gone":        {nil, true, true},
		"frozen":      {frozen, true, true},
		"unavailable": {answering(503, `{"detail": "down"}`), true, true},
		"failing":     {answering(500, `{"detail": "lost"}`), true, false},
		"dying":       {dying, true, false},
		"refusing":    {answering(409, `{"detail": "no"}`), false, false},
	} {
		for kind, goesOn := range map[string]bool{"read": c.reads, "write": c.writes} {
			t.Run(name+" "+kind, func(t *testing.T) {
				t.Parallel()
				first, second := newStandIn(t, c.first), newStandIn(t, answering(200, `{"format": 2}`))
				if c.first == nil {
					first.Close()
				}
				client := clientOf(t, first, second)
				var err error
				if kind == "read" {
					_, err = client.Feed(t.Context(), FeedRequest{Wait: time.Hour})
				} else {
					_, err = client.Delete(t.Context(), Ref{KindTenant, "a"})
				}
				if (err == nil) != goesOn || (second.calls.Load() == 1) != goesOn {
					t.Fatalf("got %v, and %d calls at the second address", err, second.calls.Load())
				}
				if before := first.calls.Load(); goesOn && (client.Report(t.Context(), "n", Report{}) != nil || first.calls.Load() != before) {
					t.Error("the next call did not go straight to the address that works")
				}
			})
		}
	}
}

func TestANodeNoticesThatItsOnlyControlIsFrozen(t *testing.T) {
	t.Parallel()
	_, err := clientOf(t, newStandIn(t, frozen)).Feed(t.Context(), FeedRequest{Wait: time.Hour})
	if err == nil || !strings.Contains(err.Error(), "stopped answering") {
		t.Errorf("got %v", err)
	}
}

func TestASlowControlIsWaitedFor(t *testing.T) {
	t.Parallel()
	pulses := make(chan struct{}, 100)
	slow := newStandIn(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/healthz" {
			pulses <- struct{}{}
			return
		}
		<-pulses
		<-pulses
	})
	if err := clientOf(t, slow).Report(t.Context(), "n", Report{}); err != nil {
		t.Error(err)
	}
}

func TestEveryAddressIsNamedWhenAllFail(t *testing.T) {
	t.Parallel()
	a, b := newStandIn(t, dying), newStandIn(t, dying)
	_, err := clientOf(t, a, b).Status(t.Context())
	if err == nil || !strings.Contains(err.Error(), a.URL) || !strings.Contains(err.Error(), b.URL) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %v", err)
	}
}

func TestATruncatedFeedIsNotUsed(t *testing.T) {
	t.Parallel()
	const page = `{"format": 2, "entries": [{"seq": 1, "name": "a"}], "next": 1}`
	for _, length := range []string{"", "999"} {
		for _, cut := range []int{0, 1, 14, len(page) - 1} {
			server := newStandIn(t, func(w http.ResponseWriter, _ *http.Request) {
				if length != "" {
					w.Header().Set("Content-Length", length)
				}
				_, _ = io.WriteString(w, page[:cut])
			})
			if feed, err := clientOf(t, server).Feed(t.Context(), FeedRequest{}); feed != nil || err == nil || !strings.Contains(err.Error(), "truncated") {
				t.Errorf("cut at %d, Content-Length %q: got %v, %v", cut, length, feed, err)
			}
		}
	}
}

func TestFeedURL(t *testing.T) {
	for address, want := range map[string]string{
		"127.0.0.1:8070":                "http://127.0.0.1:8070",
		"http://127.0.0.2:8070/":        "http://127.0.0.2:8070",
		"http://[::1]:8070":             "http://[::1]:8070",
		":8070":                         "http://localhost:8070",
		"control.example:8070":          "https://control.example:8070",
		"https://192.0.2.1":             "https://192.0.2.1",
		"http://192.0.2.1:8070":         "",
		"HTTP://control.example":        "",
		"http://localhost.example:8070": "",
		"http://127.0.0.1.example:8070": "",
	} {
		if got, err := FeedURL(address); got != want || (err != nil) != (want == "") {
			t.Errorf("FeedURL(%q) = %q, %v; want %q", address, got, err, want)
		}
	}
}
