package acmetest

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"time"
)

// Step is a kind of ACME request, named by the start of Pebble's path for it.
type Step string

// The steps.
const (
	Directory     Step = "dir"
	NewNonce      Step = "nonce-plz"
	NewAccount    Step = "sign-me-up"
	NewOrder      Step = "order-plz"
	Order         Step = "my-order"
	ListOrders    Step = "list-orderz"
	Authorization Step = "authZ"
	Challenge     Step = "chalZ"
	Finalize      Step = "finalize-order"
	Certificate   Step = "certZ"
	RenewalInfo   Step = "draft-ietf-acme-ari-03"
)

// Request is what a Hook knows of a request.
type Request struct {
	Step Step
	// Hosts and Replaces are those of a NewOrder.
	Hosts    []string
	Replaces string
}

// Hook sees each request before Pebble does, and may block. It returns the handler that
// answers in Pebble's place, or nil.
type Hook func(Request) http.Handler

// Intercept replaces the hook; nil removes it.
func (c *CA) Intercept(hook Hook) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hook = hook
}

// Outage is a Hook that answers everything with 503.
func Outage(Request) http.Handler {
	return Problem(http.StatusServiceUnavailable, "serverInternal", 0)
}

// RateLimited answers as an authority whose limit has been reached.
func RateLimited(retryAfter time.Duration) http.Handler {
	return Problem(http.StatusTooManyRequests, "rateLimited", retryAfter)
}

// Problem answers with an ACME error of a kind such as "rejectedIdentifier", and with
// Retry-After unless that is zero.
func Problem(status int, kind string, retryAfter time.Duration) http.Handler {
	body := fmt.Sprintf(`{"type":"urn:ietf:params:acme:error:%s","detail":"the test authority says %[1]s","status":%d}`, kind, status)
	return answer(status, "application/problem+json", body, retryAfter)
}

// RenewalWindow answers a RenewalInfo request.
func RenewalWindow(start, end time.Time, retryAfter time.Duration) http.Handler {
	return answer(http.StatusOK, "application/json", renewalWindow(start, end), retryAfter)
}

func answer(status int, contentType, body string, retryAfter time.Duration) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if retryAfter > 0 {
			w.Header().Set("Retry-After", strconv.Itoa(int((retryAfter+time.Second-1)/time.Second)))
		}
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
}

// Orders returns how many orders have been created for each host, a wildcard under its
// name with the star. Requests that were refused do not count.
func (c *CA) Orders() map[string]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.orders)
}

// Requests counts the requests of one kind, refused or not.
func (c *CA) Requests(step Step) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.requests[step]
}

func (c *CA) serve(w http.ResponseWriter, r *http.Request) {
	request := describe(r)
	c.mu.Lock()
	c.requests[request.Step]++
	hook := c.hook
	c.mu.Unlock()
	if hook != nil {
		if handler := hook(request); handler != nil {
			handler.ServeHTTP(w, r)
			return
		}
	}
	// The order is counted before its client can learn of it.
	reply := httptest.NewRecorder()
	c.pebble.ServeHTTP(reply, r)
	if reply.Code == http.StatusCreated {
		c.mu.Lock()
		for _, host := range request.Hosts {
			c.orders[host]++
		}
		c.mu.Unlock()
	}
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w)
}

// describe leaves the body to be read again. What does not parse is Pebble's to refuse.
func describe(r *http.Request) Request {
	step, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	request := Request{Step: Step(step)}
	if request.Step != NewOrder {
		return request
	}
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	var signed struct{ Payload string }
	var order struct {
		Identifiers []struct{ Value string }
		Replaces    string
	}
	_ = json.Unmarshal(body, &signed)
	payload, _ := base64.RawURLEncoding.DecodeString(signed.Payload)
	_ = json.Unmarshal(payload, &order)
	for _, identifier := range order.Identifiers {
		request.Hosts = append(request.Hosts, identifier.Value)
	}
	request.Replaces = order.Replaces
	return request
}
