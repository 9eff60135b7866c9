package acme

import (
	"bytes"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	rfc "github.com/mholt/acmez/v3/acme"

	"github.com/bulkhead/bulkhead/internal/control/certs"
)

func TestALimitIsGivenItsScope(t *testing.T) {
	for detail, want := range map[string]Cause{
		`too many new orders (300) from this account in the last 3h0m0s`:                         AccountLimited,
		`too many certificates (50) already issued for "shop.co.uk" in the last 168h0m0s`:        DomainLimited,
		`too many certificates (5) already issued for this exact set of identifiers`:             HostLimited,
		`too many failed authorizations (5) for "www.shop.co.uk" in the last 1h0m0s`:             HostLimited,
		`Your account is temporarily prevented from requesting certificates for www.shop.co.uk.`: HostLimited,
		`slow down`: Limited,
	} {
		if got := judge("it", "www.shop.co.uk", http.StatusTooManyRequests, &rfc.Problem{Type: rfc.ProblemTypeRateLimited, Detail: detail}); got.Cause != want {
			t.Errorf("%s: the cause is %d", detail, got.Cause)
		}
	}
}

func TestWhatACASaysIsBounded(t *testing.T) {
	f := judge("it", "a.example", http.StatusBadRequest, &rfc.Problem{Type: "x", Detail: "a\r\n\x1b[2J" + strings.Repeat("é", 5000)})
	if len(f.Text) > 2*maxTextBytes || strings.ContainsAny(f.Text, "\r\n\x1b") {
		t.Errorf("the text is %q", f.Text)
	}
	now := time.Now().Truncate(time.Second)
	for value, want := range map[string]time.Duration{"7": 7 * time.Second, "4000000000": maxRetryAfter, now.Add(time.Hour).UTC().Format(http.TimeFormat): time.Hour} {
		if got := retryAfter(http.Header{"Retry-After": {value}}, now).Sub(now); got != want {
			t.Errorf("%s is %v", value, got)
		}
	}
}

func TestAChainMustFitTheOrder(t *testing.T) {
	now := time.Now()
	root, _ := certs.Generate(now)
	authority, _ := certs.Load(root)
	pair, _ := authority.Issue("a.test", now)
	chain, key := []byte(pair.Cert), []byte(pair.Key)
	otherKey, _ := NewKey()
	if got, err := readChain([]byte("hello\n"+pair.Cert+string(otherKey)), key, "a.test", now); err != nil || got.Pair != pair {
		t.Errorf("a sound chain gives %v (%v)", got, err)
	}
	for fault, err := range map[string]error{
		"another key":  second(readChain(chain, otherKey, "a.test", now)),
		"another host": second(readChain(chain, key, "b.test", now)),
		"expired":      second(readChain(chain, key, "a.test", now.AddDate(2, 0, 0))),
		"not yet":      second(readChain(chain, key, "a.test", now.AddDate(0, 0, -1))),
		"too long":     second(readChain(bytes.Repeat(chain, maxChainLength+1), key, "a.test", now)),
		"too large":    second(readChain(bytes.Repeat(chain, 100), key, "a.test", now)),
		"empty":        second(readChain(nil, key, "a.test", now)),
	} {
		if err == nil {
			t.Errorf("%s: it is taken", fault)
		}
	}
}

func second[T any](_ T, err error) error { return err }

func TestSomeAddressesAreNeverVisited(t *testing.T) {
	for address, want := range map[string]bool{
		"169.254.0.7": true, "::ffff:169.254.0.7": true, "fe80::1": true, "0.0.0.0": true, metadata[0].String(): true,
		"127.0.0.1": false, "10.0.0.7": false, "192.0.2.7": false,
	} {
		if forbidden(netip.MustParseAddr(address)) != want {
			t.Errorf("%s is not judged %v", address, want)
		}
	}
}
