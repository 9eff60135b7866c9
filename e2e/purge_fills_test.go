package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// The origin's validators never change, so only a purge can explain a new edition.
func TestPurgeReachesEveryFormOfAResponse(t *testing.T) {
	t.Parallel()
	var edition atomic.Int32
	edition.Store('a')
	arrived, proceed := make(chan struct{}), make(chan struct{})
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		letter, size := string(edition.Load()), 4096
		w.Header().Set("Cache-Control", "max-age=3600, stale-while-revalidate=3600")
		w.Header().Set("Content-Type", "text/plain")
		w.Header().Set("Vary", "X-Flavour")
		w.Header().Set("ETag", `"same"`)
		w.Header().Set("Cache-Tag", "forms")
		if r.URL.Path == "/large" {
			size = 20 << 20
		}
		if r.Header.Get("X-Pause") != "" {
			if r.URL.Path == "/body" {
				_, _ = io.WriteString(w, letter)
				_ = http.NewResponseController(w).Flush()
			}
			arrived <- struct{}{}
			select {
			case <-proceed:
			case <-r.Context().Done():
			}
			_, _ = io.WriteString(w, letter)
			return
		}
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(strings.Repeat(letter, size)))
	}))
	t.Cleanup(origin.Close)
	e := startEdge(t, fmt.Sprintf(`{name: shop, domains: [shop.test], origins: [%q], routes: [{paths: ["/*"], cache: true, compress: true}]}`, origin.URL), "--workers", "2")
	client := e.client(false)
	client.Transport.(*http.Transport).DisableCompression = false
	// letter returns the first byte of an answer, or why there is none.
	letter := func(path, field, value string) string {
		request, _ := http.NewRequest(http.MethodGet, "http://shop.test"+path, nil)
		request.Header.Set(field, value)
		response, err := client.Do(request)
		if err != nil {
			return err.Error()
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return fmt.Sprintf("%.1s", body)
	}
	advance := func(args ...string) string {
		next := string(edition.Add(1))
		e.purges(0, "purged on node", append([]string{"shop"}, args...)...)
		return next
	}
	allSay := func(want string) {
		t.Helper()
		for _, form := range [][3]string{
			{"/small", "X-Flavour", "plain"}, {"/small", "X-Flavour", "mint"}, {"/small", "Accept-Encoding", "identity"},
			{"/large", "Range", "bytes=18000000-18000009"}, {"/large", "Range", "bytes=0-9"},
		} {
			same(t, fmt.Sprint(form), letter(form[0], form[1], form[2]), want)
		}
	}
	allSay("a")
	edition.Add(1)
	allSay("a")
	allSay(advance("/small", "/large"))
	allSay(advance("--tag", "forms"))

	// A fetch from before a purge is neither shared with later requests, nor kept.
	for _, path := range []string{"/head", "/body"} {
		early := make(chan string, 1)
		go func() { early <- letter(path, "X-Pause", "yes") }()
		testkit.Receive(t, "the origin is asked", arrived)
		want := advance(path)
		late := make(chan string, 4)
		for range cap(late) {
			go func() { late <- letter(path, "X-Other", "") }()
		}
		// Later requests may wait for the earlier one's head, but not for its body.
		if path == "/head" {
			letter("/small", "X-Other", "") // so that they have most likely arrived
			proceed <- struct{}{}
		}
		for range cap(late) {
			same(t, path+" during the earlier fetch", testkit.Receive(t, "a later answer", late), want)
		}
		if path == "/body" {
			proceed <- struct{}{}
		}
		testkit.Receive(t, "the earlier answer", early)
		same(t, path+" after the earlier fetch", letter(path, "X-Other", ""), want)
	}
}
