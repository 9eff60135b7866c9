package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

func rateTenant(text string) string {
	return fmt.Sprintf(`
name: rated
domains: rated.test
routes: [{respond: {body: %s}}]
waf:
  rules:
    - {name: api, when: {field: path, equals: /api}, rate: {limit: 40, per: 1h, by: {query_param: key}}, do: block, status: 429}
    - {name: brief, when: {field: path, equals: /brief}, rate: {limit: 1, per: 1s}, do: block}
`, text)
}

// ratePassing sends a key's requests on new connections, four at a time, and returns how many passed.
func (e *edge) ratePassing(key string, requests int) int {
	var sent, passed atomic.Int32
	var clients sync.WaitGroup
	for range 4 {
		client := e.layersVisitor(false)
		clients.Go(func() {
			for int(sent.Add(1)) <= requests {
				response, err := client.Get("http://rated.test/api?key=" + key)
				if err != nil {
					e.t.Error(err)
					return
				}
				_ = response.Body.Close()
				if wait, _ := strconv.Atoi(response.Header.Get("Retry-After")); response.StatusCode == http.StatusOK {
					passed.Add(1)
				} else if response.StatusCode != http.StatusTooManyRequests || wait < 3000 || wait > 3600 {
					e.t.Errorf("%s, to be tried again in %d s", response.Status, wait)
				}
			}
		})
	}
	clients.Wait()
	return int(passed.Load())
}

func (e *edge) rateHeard() int { return int(e.scrape()["bulkhead_rate_shared_total{direction=in}"]) }

// rateTells reports whether so many of a key's 25 requests pass, and a peer soon hears of as many.
func (e *edge) rateTells(peer *edge, key string, passing int) bool {
	want := peer.rateHeard() + passing
	if e.ratePassing(key, 25) != passing {
		return false
	}
	for deadline := time.Now().Add(testkit.Patience / 8); peer.rateHeard() < want; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func TestRatesAreExactOnANodeAndSharedInASite(t *testing.T) {
	t.Parallel()
	f := startFleet(t, "")
	a := f.addNode("a", 0, "--site", "here", "--peer", "127.0.0.1:0", "--workers", "2")
	f.apply(rateTenant("first"))
	a.comesToSay("rated.test", "first")

	// The node is alone as yet: a peer would be given connections whenever its workers lag.
	same(t, "requests that pass on many connections", a.ratePassing("many", 120), 40)

	// Each worker in turn is the one that can answer, and is then replaced.
	for index := range 2 {
		stopped := a.processes("worker")[index].PID
		freezeProcess(t, stopped)
		same(t, "requests that pass beside a frozen worker", a.ratePassing("frozen", 16), 16)
		_ = syscall.Kill(stopped, syscall.SIGKILL) // the supervisor may have been first
		testkit.Eventually(t, "the worker is replaced", func() bool {
			successor := a.processes("worker")[index]
			return successor.PID != stopped && successor.State == "running"
		})
	}
	f.apply(rateTenant("second"))
	a.comesToSay("rated.test", "second")
	same(t, "requests that pass after restarts and a change", a.ratePassing("frozen", 16), 8)

	var began time.Time
	testkit.Eventually(t, "a request is over the rate", func() bool {
		before := time.Now()
		if a.get("http://rated.test/brief").StatusCode == http.StatusOK {
			began = before
			return false
		}
		return true
	})
	testkit.Eventually(t, "service resumes", func() bool { return a.get("http://rated.test/brief").StatusCode == http.StatusOK })
	if took := time.Since(began); took < 950*time.Millisecond {
		t.Errorf("a window of 1s ended after %v", took)
	}

	b := f.addNode("b", 0, "--site", "here", "--peer", "127.0.0.1:0", "--workers", "1")
	b.comesToSay("rated.test", "second")
	for _, n := range f.Nodes {
		testkit.Eventually(t, "the nodes have met", func() bool { return len(n.layersOf("rated.test")) == 2 })
	}
	// On a busy machine a message may be dropped as late, so each try has a new key.
	tries := 0
	testkit.Eventually(t, "the nodes share a key's limit", func() bool {
		tries++
		key := fmt.Sprint("spread", tries)
		return a.rateTells(b, key, 25) && b.rateTells(a, key, 15) && a.ratePassing(key, 4)+b.ratePassing(key, 4) == 0
	})
}
