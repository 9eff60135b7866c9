package uplink

import (
	"crypto/sha256"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// control knows some tokens, and trades an operator's for a new one each time.
type control struct {
	*httptest.Server
	mu     sync.Mutex
	scopes map[string]wire.Scope
	trades int
}

func (c *control) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var body any = wire.Problem{Detail: "no"}
	switch scope := c.scopes[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]; {
	case scope == "":
		w.WriteHeader(http.StatusUnauthorized)
	case r.URL.Path == "/v1/token":
		body = wire.Token{Scope: scope}
	case r.URL.Path == "/v1/nodes/n/token" && scope == wire.ScopeOperator:
		c.trades++
		secret := "traded" + strconv.Itoa(c.trades)
		c.scopes[secret], body = wire.ScopeNode, wire.NewToken{Secret: secret}
	case r.URL.Path != "/v1/nodes/n/report" || scope != wire.ScopeNode:
		w.WriteHeader(http.StatusForbidden)
	}
	_ = json.NewEncoder(w).Encode(body)
}

func (c *control) revoke(token string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.scopes, token)
}

func join(t *testing.T, token string) (*Link, *control, *strings.Builder) {
	c := &control{scopes: map[string]wire.Scope{"operator": wire.ScopeOperator, "node": wire.ScopeNode, "reader": wire.ScopeReadOnly}}
	c.Server = httptest.NewServer(c)
	t.Cleanup(c.Close)
	log := new(strings.Builder)
	link, err := New(&node.Child{
		Config: node.Config{Name: "n", Control: []string{c.URL}, FeedToken: token}, Logger: slog.New(slog.NewTextHandler(log, nil)),
	})
	testkit.Check(t, err)
	return link, c, log
}

func TestAnOperatorsTokenIsTradedWhenNeeded(t *testing.T) {
	t.Parallel()
	link, c, _ := join(t, "operator")
	var reports sync.WaitGroup
	for range 8 {
		reports.Go(func() {
			if err := link.Report(t.Context(), "n", wire.Report{}); err != nil {
				t.Error(err)
			}
		})
	}
	reports.Wait()
	c.revoke("traded1")
	testkit.Eventually(t, "a report is taken again", func() bool { return link.Report(t.Context(), "n", wire.Report{}) == nil })
	if c.Close(); c.trades != 2 {
		t.Errorf("%d trades, want 2", c.trades)
	}
}

func TestARefusedTokenIsLoggedOnce(t *testing.T) {
	t.Parallel()
	for token, refusals := range map[string]int{"node": 0, "mistyped": 1, "reader": 1} {
		link, _, log := join(t, token)
		for range 3 {
			link.traded = time.Time{}
			if err := link.Report(t.Context(), "n", wire.Report{}); (err != nil) != (refusals > 0) {
				t.Errorf("%s: got %v", token, err)
			}
		}
		if strings.Count(log.String(), "BULKHEAD_TOKEN") != refusals || refusals > 0 && strings.Contains(log.String(), token) {
			t.Errorf("%s: the log says %q", token, log)
		}
	}
}

func TestAGuestIsRememberedForABoundedTime(t *testing.T) {
	t.Parallel()
	link, c, _ := join(t, "node")
	expect := func(token string, age time.Duration, want wire.Scope, fails bool) {
		t.Helper()
		key := sha256.Sum256([]byte(token))
		if g := link.guests.get(key); g.Scope != "" {
			g.asked, g.vouched = g.asked.Add(-age), g.vouched.Add(-age)
			link.guests.put(key, g)
		}
		if got, err := link.Scope(t.Context(), token); got != want || (err != nil) != fails {
			t.Fatalf("%s after %s: got %q, %v", token, age, got, err)
		}
	}
	expect("unknown", 0, "", false)
	expect("operator", 0, wire.ScopeOperator, false)
	expect("reader", 0, wire.ScopeReadOnly, false)
	c.revoke("operator")
	expect("operator", askEvery, "", false)
	c.Close()
	expect("operator", 0, "", true)
	expect("reader", trustAlone/2, wire.ScopeReadOnly, false)
	expect("reader", trustAlone/2, "", true)

	for i := range 2 * maxGuests {
		link.guests.put(sha256.Sum256([]byte(strconv.Itoa(i))), guest{asked: time.Now()})
	}
	if len(link.guests.known) != maxGuests {
		t.Errorf("%d tokens are remembered", len(link.guests.known))
	}
}
