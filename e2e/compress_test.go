package e2e

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/compress"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

func TestCompression(t *testing.T) {
	t.Parallel()
	var fetches, edition atomic.Int64
	page := func() string { return strings.Repeat(fmt.Sprintf("<p>Edition %d.</p>\n", edition.Load()), 20_000) }
	heard := make(chan struct{})
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		w.Header().Set("Cache-Control", "max-age=600")
		if !strings.HasSuffix(r.URL.Path, "/stream") {
			fetches.Add(1)
			w.Header().Set("ETag", fmt.Sprintf(`"%d"`, edition.Load()))
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(page()))
			return
		}
		_, _ = io.WriteString(w, "first\n")
		_ = http.NewResponseController(w).Flush()
		select {
		case <-heard:
		case <-r.Context().Done():
		}
		panic(http.ErrAbortHandler)
	}))
	t.Cleanup(origin.Close)
	e := startEdge(t, fmt.Sprintf(`
name: shop
domains: shop.test
origins: %s
routes:
  - {paths: /live/*, compress: true}
  - {paths: /kept/*, compress: true, cache: true}
`, origin.URL))

	for _, http2 := range []bool{false, true} {
		client := e.client(http2)
		open := func(method, path string, header ...string) (*http.Response, error) {
			request, err := http.NewRequestWithContext(t.Context(), method, "https://shop.test"+path, nil)
			testkit.Check(t, err)
			for i := 0; i < len(header); i += 2 {
				request.Header.Set(header[i], header[i+1])
			}
			return client.Do(request)
		}
		ask := func(method, path string, header ...string) reply {
			response, err := open(method, path, header...)
			return readReply(t, response, err)
		}
		checkCodings := func(path string) {
			for _, coding := range []compress.Coding{compress.Zstd, compress.Identity, compress.Brotli, compress.Gzip, compress.Zstd, compress.Gzip} {
				r := ask("GET", path, "Accept-Encoding", coding.String())
				body, err := compress.Decode(coding, strings.NewReader(r.Text))
				if err != nil || string(body) != page() || coding != compress.Identity && r.Header.Get("Content-Encoding") != coding.String() {
					t.Fatalf("%s in %s: %d bytes with %v: %v", path, coding, len(body), r.Header, err)
				}
				checkSame(t, "Vary", r.Header.Get("Vary"), "Accept-Encoding")
			}
		}
		for _, route := range []string{"/live", "/kept"} {
			path, before := fmt.Sprintf("%s/%t", route, http2), fetches.Load()
			checkCodings(path)

			head := ask("HEAD", path, "Accept-Encoding", "gzip")
			tag := head.Header.Get("ETag")
			checkSame(t, "HEAD", head.Header.Get("Content-Encoding")+" "+tag, fmt.Sprintf(`gzip W/"%d"`, edition.Load()))
			same := ask("GET", path, "Accept-Encoding", "gzip", "If-None-Match", tag)
			checkSame(t, "revalidation", fmt.Sprint(same.StatusCode, same.Header.Get("ETag")), "304"+tag)
			part := ask("GET", path, "Accept-Encoding", "gzip", "Range", "bytes=5-4999")
			checkSame(t, "range", part.StatusCode == 206 && part.Text == page()[5:5000] && part.Header.Get("Content-Encoding") == "", true)
			checkSame(t, "range of the compressed", ask("GET", path, "Accept-Encoding", "gzip", "Range", "bytes=5-", "If-Range", tag).StatusCode, 200)

			if route == "/kept" {
				checkSame(t, "fetches", fetches.Load()-before, 1)
				checkSame(t, "a kept variant has a length", ask("GET", path, "Accept-Encoding", "br").ContentLength > 0, true)
				edition.Add(1)
				if text, status := e.cli("purge", "shop", path); status != 0 {
					t.Fatal(text)
				}
				checkCodings(path)
			}

			response, err := open("GET", route+"/stream", "Accept-Encoding", "gzip")
			testkit.Check(t, err)
			decoded, err := gzip.NewReader(response.Body)
			testkit.Check(t, err)
			stream := bufio.NewReader(decoded)
			line, _ := stream.ReadString('\n')
			checkSame(t, "what came before the origin went on", line, "first\n")
			heard <- struct{}{}
			if _, err := io.Copy(io.Discard, response.Body); err == nil {
				t.Errorf("%s: a response that was cut off looks whole", route)
			}
			_ = response.Body.Close()
		}
	}
}
