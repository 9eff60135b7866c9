package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// cacheOrigin counts requests by path. The first segment of a path chooses the answer.
type cacheOrigin struct {
	large []byte
	// gate holds back the second half of /slow.
	gate chan struct{}

	mu    sync.Mutex
	asked map[string][]string
}

// ranges returns the Range of each request for a path.
func (o *cacheOrigin) ranges(path string) []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.asked[path]
}

func (o *cacheOrigin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	o.mu.Lock()
	o.asked[r.URL.Path] = append(o.asked[r.URL.Path], r.Header.Get("Range"))
	count := len(o.asked[r.URL.Path])
	o.mu.Unlock()
	w.Header().Set("Cache-Control", "max-age=600")
	switch strings.Split(r.URL.Path, "/")[1] {
	case "large":
		w.Header().Set("ETag", `"large"`)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(o.large))
		return
	case "unmeasured":
		_, _ = w.Write(o.large)
		return
	case "slow":
		_, _ = io.WriteString(w, "begun ")
		_ = http.NewResponseController(w).Flush()
		<-o.gate
	case "cut":
		_, _ = io.WriteString(w, "begun ")
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	case "failing":
		if w.Header().Set("Cache-Control", "max-age=0, stale-if-error=600"); count > 1 {
			panic(http.ErrAbortHandler)
		}
	case "broken":
		panic(http.ErrAbortHandler)
	case "silent":
		w.Header().Del("Cache-Control")
	case "cookie":
		w.Header().Set("Set-Cookie", "a=b")
	case "hints":
		w.WriteHeader(http.StatusEarlyHints)
	}
	_, _ = fmt.Fprint(w, "response ", count)
}

func cacheAsk(t *testing.T, client *http.Client, method, url string, header ...string) reply {
	t.Helper()
	request, err := http.NewRequest(method, url, nil)
	testkit.Check(t, err)
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response, err := client.Do(request)
	return readReply(t, response, err)
}

func TestCache(t *testing.T) {
	t.Parallel()
	origin := &cacheOrigin{large: seededBytes(20 << 20), gate: make(chan struct{}), asked: map[string][]string{}}
	url := startCleartext(t, origin.ServeHTTP).URL
	e := startEdge(t, fmt.Sprintf(`
name: shop
domains: shop.test
origin_groups: {web: {origins: %[1]q, affinity: true}}
routes:
  - {cache: true}
  - {paths: /silent/*, cache: {default_ttl: 1h, query: {exclude: utm}}}
---
name: small
domains: small.test
origins: %[1]q
routes: {cache: true}
limits: {cache: 4MiB}
`, url))
	expect := func(t *testing.T, r reply, text, status string) {
		t.Helper()
		same(t, "text", r.Text, text)
		got, _, _ := strings.Cut(r.Header.Get("Cache-Status"), "; ttl=")
		same(t, "Cache-Status", got, "bulkhead; "+status)
	}

	t.Run("hits", func(t *testing.T) {
		for _, site := range []string{"http://shop.test", "https://shop.test"} {
			client, page := e.client(true), site+"/page/"+site[:5]
			first := cacheAsk(t, client, "GET", page)
			expect(t, first, "response 1", "fwd=uri-miss; stored")
			for range 4 { // on new connections, which reach both workers
				client.CloseIdleConnections()
				hit := cacheAsk(t, client, "GET", page)
				expect(t, hit, "response 1", "hit")
				same(t, "its own identifier", hit.Header.Get("X-Request-Id") != first.Header.Get("X-Request-Id"), true)
			}
			same(t, "length", cacheAsk(t, client, "HEAD", page).ContentLength, 10)
			expect(t, cacheAsk(t, client, "GET", page, "Range", "bytes=0-3"), "resp", "hit")
			expect(t, cacheAsk(t, client, "GET", page, "Authorization", "Basic eA=="), "response 2", "fwd=request")
			expect(t, cacheAsk(t, client, "POST", page), "response 3", "fwd=method")
			expect(t, cacheAsk(t, client, "GET", page), "response 4", "fwd=uri-miss; stored")
		}
		expect(t, e.get("http://shop.test/hints"), "response 1", "fwd=uri-miss; stored")
	})

	t.Run("cookies", func(t *testing.T) {
		holds(t, e.get("http://shop.test/silent/a?utm=1").Header.Get("Set-Cookie"), "bulkhead-")
		hit := e.get("http://shop.test/silent/a?utm=2")
		expect(t, hit, "response 1", "hit")
		same(t, "cookie", hit.Header.Get("Set-Cookie"), "")
		e.get("http://shop.test/cookie")
		expect(t, e.get("http://shop.test/cookie"), "response 2", "fwd=uri-miss")
	})

	t.Run("collapsed misses stream", func(t *testing.T) {
		const crowd = 100
		var begun, ended sync.WaitGroup
		client := e.client(false)
		begun.Add(crowd)
		for range crowd {
			ended.Go(func() {
				response, err := client.Get("http://shop.test/slow")
				if err == nil {
					defer response.Body.Close()
					_, err = io.CopyN(io.Discard, response.Body, int64(len("begun ")))
				}
				if begun.Done(); err != nil {
					t.Error(err)
				} else if rest, err := io.ReadAll(response.Body); err != nil || string(rest) != "response 1" {
					t.Errorf("the rest is %q, %v", rest, err)
				}
			})
		}
		begun.Wait()
		close(origin.gate)
		ended.Wait()
		same(t, "origin requests", len(origin.ranges("/slow")), 1)
	})

	t.Run("a failing origin", func(t *testing.T) {
		for _, site := range []string{"http://shop.test", "https://shop.test"} {
			for range 2 {
				response, err := e.client(true).Get(site + "/cut")
				if err == nil {
					_, err = io.ReadAll(response.Body)
					_ = response.Body.Close()
				}
				same(t, "a cut-off body fails", err != nil, true)
			}
		}
		e.get("http://shop.test/failing")
		expect(t, e.get("http://shop.test/failing"), "response 1", "fwd=stale; detail=stale-if-error")
		broken := e.get("http://shop.test/broken")
		same(t, "status", broken.StatusCode, 502)
		same(t, "Cache-Status", broken.Header.Get("Cache-Status"), "bulkhead; fwd=uri-miss")
	})

	t.Run("large objects", func(t *testing.T) {
		client := e.client(false)
		part := cacheAsk(t, client, "GET", "http://shop.test/large/a", "Range", "bytes=9000000-9000099")
		same(t, "part", part.Text, string(origin.large[9000000:9000100]))
		same(t, "ranges", fmt.Sprint(origin.ranges("/large/a")), "[bytes=8388608-16777215]")
		e.get("http://small.test/page/small")
		for _, url := range []string{"shop.test/large/a", "shop.test/large/a", "shop.test/unmeasured/a", "shop.test/unmeasured/a", "small.test/large/b", "small.test/unmeasured/b"} {
			same(t, url, cacheAsk(t, client, "GET", "http://"+url).Text == string(origin.large), true)
		}
		for path, want := range map[string]int{"/large/a": 3, "/unmeasured/a": 1, "/large/b": 1, "/unmeasured/b": 1} {
			same(t, "requests for "+path, len(origin.ranges(path)), want)
		}
		expect(t, e.get("http://small.test/page/small"), "response 1", "hit")
	})

	t.Run("metrics", func(t *testing.T) {
		holds(t, e.api("GET", "/metrics", "").Text, `bulkhead_cache_requests_total{result="stale"} 1`)
	})
}
