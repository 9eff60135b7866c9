package acme

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"syscall"
	"time"

	rfc "github.com/mholt/acmez/v3/acme"
)

const (
	requestTimeout = 15 * time.Second
	// maxAnswerBytes leaves room for a long list of orders.
	maxAnswerBytes = 4 << 20
	idleConns      = 64
)

// answer is a CA's response, read whole.
type answer struct {
	status int
	header http.Header
	body   []byte
}

// send makes one request. Its error is a Failure.
func (c *Client) send(request *http.Request) (answer, error) {
	if err := c.pace.Wait(request.Context()); err != nil {
		return answer{}, fail(Glitch, "too many requests wait for %s", c.Name)
	}
	ctx, cancel := context.WithTimeout(request.Context(), requestTimeout)
	defer cancel()
	response, err := c.http.Do(request.WithContext(ctx))
	if err != nil {
		return answer{}, c.unreachable(err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1))
	if err != nil {
		return answer{}, c.unreachable(err)
	}
	if len(body) > maxAnswerBytes {
		return answer{}, fail(Glitch, "%s sent an answer of more than %d bytes", c.Name, maxAnswerBytes)
	}
	return answer{status: response.StatusCode, header: response.Header, body: body}, nil
}

func (c *Client) unreachable(err error) *Failure {
	reason := "the connection failed"
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		reason = "its certificate is not trusted; give control its root with --acme-ca"
	} else if _, ok := errors.AsType[*net.DNSError](err); ok {
		reason = "its name cannot be resolved"
	} else if errno, ok := errors.AsType[syscall.Errno](err); ok {
		reason = errno.Error()
	} else if errors.Is(err, context.DeadlineExceeded) {
		reason = "it did not answer in time"
	}
	f := fail(Glitch, "cannot reach %s: %s", c.Name, reason)
	dial, ok := errors.AsType[*net.OpError](err)
	f.Unsure = !ok || dial.Op != "dial"
	return f
}

// refusal returns the Failure in an answer with an error status.
func (c *Client) refusal(host string, a answer) *Failure {
	var problem rfc.Problem
	_ = json.Unmarshal(a.body, &problem) // without one, the status speaks
	f := judge(c.Name, host, a.status, &problem)
	f.RetryAt = retryAfter(a.header, time.Now())
	return f
}

// get reads a resource that needs no account.
func (c *Client) get(ctx context.Context, url string, into any) (answer, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return answer{}, fail(Glitch, "%s gave a URL that is not valid", c.Name)
	}
	request.Header.Set("User-Agent", userAgent)
	a, err := c.send(request)
	switch {
	case err != nil:
		return a, err
	case a.status != http.StatusOK:
		return a, c.refusal("", a)
	case json.Unmarshal(a.body, into) != nil:
		return a, fail(Glitch, "%s does not answer in JSON; check the directory's URL", c.Name)
	}
	return a, nil
}

// exchange is one call of the library's. The library repeats requests that fail, which
// could order twice, and keeps headers to itself; so all go through relay, which ends
// the call at the first failure but for a bad nonce, and keeps the last answer here.
type exchange struct {
	host    string
	stop    context.CancelFunc
	last    answer
	failure *Failure
}

type exchangeKey struct{}

// relay is the library's transport.
type relay struct{ client *Client }

func (r relay) RoundTrip(request *http.Request) (*http.Response, error) {
	c, x := r.client, request.Context().Value(exchangeKey{}).(*exchange)
	var err error
	if request.Method == http.MethodGet {
		// The library reads the directory under a lock that all CAs share, so it is given a
		// copy. That has no renewalInfo, which it would fetch with each certificate.
		directory := *c.directory.Load()
		directory.RenewalInfo = ""
		x.last = answer{status: http.StatusOK, header: http.Header{"Content-Type": {"application/json"}}}
		x.last.body, err = json.Marshal(directory)
	} else {
		x.last, err = c.send(request)
	}
	if x.failure = nil; err != nil {
		x.failure = AsFailure(err)
	} else if x.last.status >= http.StatusMultipleChoices {
		x.failure = c.refusal(x.host, x.last)
	}
	if x.failure != nil && x.failure.kind != rfc.ProblemTypeBadNonce {
		x.stop()
		return nil, x.failure
	}
	header := x.last.header.Clone()
	header.Del("Link") // it would follow them without bound
	return &http.Response{StatusCode: x.last.status, Header: header, Body: io.NopCloser(bytes.NewReader(x.last.body))}, nil
}

// call makes one call of the library's, on behalf of a host or of none. Its error is a Failure.
func (c *Client) call(ctx context.Context, host string, do func(context.Context) error) (answer, error) {
	inner, stop := context.WithCancel(ctx)
	defer stop()
	x := &exchange{host: host, stop: stop}
	err := do(context.WithValue(inner, exchangeKey{}, x))
	f := x.failure
	switch {
	case err == nil:
		return x.last, nil
	case f == nil:
		f = fail(Glitch, "%s: %v", c.Name, err)
		f.Unsure = true
	case f.kind == rfc.ProblemTypeAccountDoesNotExist:
		c.account.Store(nil)
		f.Cause = Glitch
	case f.status == http.StatusServiceUnavailable && !f.RetryAt.IsZero():
		f.Cause = Outage
	case f.Cause == Glitch && ctx.Err() == nil && c.readDirectory() != nil:
		// One host's trouble is not taken for the CA's while its directory answers.
		f.Cause = Outage
	}
	return x.last, f
}
