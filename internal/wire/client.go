package wire

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"
)

const (
	dialTimeout = 10 * time.Second
	// replyTimeout bounds a request, beyond the time that it asks to be held.
	replyTimeout = 2 * time.Minute
	// nodeReplyTimeout does so for a node's, at a control that is alive but stuck.
	nodeReplyTimeout = 20 * time.Second
	// maxReplyBytes bounds a reply, and maxProblemBytes one that reports a failure.
	maxReplyBytes   = 1 << 30
	maxProblemBytes = 1 << 20
)

// Client calls the API, at one address or at any of several. It is safe for
// concurrent use, and tries each address once at most for a call. Each error is one
// line; one that the API itself reported wraps a *Problem.
type Client struct {
	// base is the address that prepare uses. It is one of servers.
	base    string
	servers *servers
	token   string
	http    *http.Client
}

// NewClient returns a client for the API at addresses, which commas separate. Each
// is host:port, :port, or an http or https URL. It makes no connection yet.
func NewClient(addresses, token string) (*Client, error) {
	all := new(servers)
	for address := range strings.SplitSeq(addresses, ",") {
		base, err := baseURL(strings.TrimSpace(address))
		if err != nil {
			return nil, err
		}
		all.list = append(all.list, &server{base: base})
	}
	token = strings.TrimSpace(token)
	if strings.ContainsFunc(token, unicode.IsControl) {
		return nil, errors.New("the token holds a line break or another control character; give the token alone")
	}
	return &Client{base: all.list[0].base, servers: all, token: token, http: &http.Client{
		Transport: &http.Transport{
			// This never proxies localhost or a loopback address.
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
			TLSHandshakeTimeout: dialTimeout,
			IdleConnTimeout:     30 * time.Second,
			MaxIdleConnsPerHost: 8,
		},
		// The API never redirects, and following one would turn a write into a GET.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// As returns a client that shares this one's connections, and sends another token.
func (c *Client) As(token string) *Client {
	other := *c
	other.token = token
	return &other
}

// Direct makes the client ignore any proxy that the environment names, and returns
// it. A node's client must: the feed carries private keys.
func (c *Client) Direct() *Client {
	c.http.Transport.(*http.Transport).Proxy = nil
	return c
}

func baseURL(address string) (string, error) {
	text := address
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return "", errors.New("the API's address is not valid; write it as 127.0.0.1:8070 or https://admin.example.com")
	}
	// A listener's "any address" is reached on loopback.
	if host := u.Hostname(); u.Port() != "" && (host == "" || net.ParseIP(host).IsUnspecified()) {
		u.Host = net.JoinHostPort("localhost", u.Port())
	}
	return strings.TrimRight(u.String(), "/"), nil
}

// Close releases the client's idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// IsStatus reports whether err is an answer of the API with that HTTP status.
func IsStatus(err error, status int) bool {
	var problem *Problem
	return errors.As(err, &problem) && problem.Status == status
}

// call is one request. A nil body sends none.
type call struct {
	method, path string
	query        url.Values
	header       http.Header
	body         any
	// hold is how long the server may hold the request on purpose.
	hold time.Duration
}

// fetch makes a call and decodes its reply.
func fetch[T any](ctx context.Context, c *Client, request call) (*T, error) {
	reply := new(T)
	if err := c.do(ctx, request, reply); err != nil {
		return nil, err
	}
	return reply, nil
}

// exchange makes a call at c.base. A nil reply ignores the body of a successful answer.
func (c *Client) exchange(ctx context.Context, request call, reply any) error {
	prepared, err := c.prepare(ctx, request)
	if err != nil {
		return err
	}
	response, err := c.http.Do(prepared)
	if err != nil {
		return c.unreachable(err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode >= http.StatusMultipleChoices {
		return c.refusal(response)
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err == nil && reply != nil {
		if err = json.Unmarshal(data, reply); err != nil && !endsEarly(data) {
			return fmt.Errorf("the answer from %s is not the API's (%w); check that this is Bulkhead's admin address", c.base, err)
		}
	}
	if err != nil {
		return fmt.Errorf("the answer from %s was truncated after %d bytes (%w), and none of it was used; check control and the network", c.base, len(data), err)
	}
	return nil
}

// endsEarly reports whether text is the start of a JSON value, and no more.
func endsEarly(text []byte) bool {
	err := json.NewDecoder(bytes.NewReader(text)).Decode(new(json.RawMessage))
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

func (c *Client) prepare(ctx context.Context, request call) (*http.Request, error) {
	var body bytes.Buffer
	if request.body != nil {
		if err := json.NewEncoder(&body).Encode(request.body); err != nil {
			return nil, fmt.Errorf("encode the request: %w", err)
		}
	}
	prepared, err := http.NewRequestWithContext(ctx, request.method, c.base+request.path, &body)
	if err != nil {
		return nil, err
	}
	prepared.URL.RawQuery = request.query.Encode()
	maps.Copy(prepared.Header, request.header)
	prepared.Header.Set("Accept", "application/json")
	if request.body != nil {
		prepared.Header.Set("Content-Type", "application/json")
	}
	if c.token != "" {
		prepared.Header.Set("Authorization", "Bearer "+c.token)
	}
	return prepared, nil
}

// unsentError is a failure from before the server had any of the request.
type unsentError struct{ error }

func (e unsentError) Unwrap() error { return e.error }

// unreachable words a failure of the connection.
func (c *Client) unreachable(err error) error {
	if network, ok := errors.AsType[*net.OpError](err); ok && network.Op == "dial" {
		return unsentError{fmt.Errorf("cannot reach the API at %s (%w); check that Bulkhead is running, and that this is its admin address", c.base, network.Err)}
	}
	if distrust, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		fix := "give --ca the file " + RootFile + " from control's data folder, or the root of its --tls-cert"
		if _, ok := errors.AsType[x509.HostnameError](err); ok {
			fix = "use one of those names, or add this one to control with --tls-name"
		}
		return unsentError{fmt.Errorf("the certificate of %s is not trusted (%w); %s", c.base, distrust.Err, fix)}
	}
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	return fmt.Errorf("no answer from the API at %s: %w", c.base, err)
}

// refusal words an answer that is not a success.
func (c *Client) refusal(response *http.Response) error {
	problem := new(Problem)
	err := json.NewDecoder(io.LimitReader(response.Body, maxProblemBytes)).Decode(problem)
	switch {
	case response.StatusCode == http.StatusUnauthorized:
		problem.Detail = fmt.Sprintf("the API at %s did not accept the token; set BULKHEAD_TOKEN, or point --data at the folder that holds its token file", c.base)
	case err != nil || problem.Detail == "":
		return fmt.Errorf("%s answered %d %s, and not as the API does; check that this is Bulkhead's admin address",
			c.base, response.StatusCode, http.StatusText(response.StatusCode))
	}
	problem.Status = response.StatusCode
	return problem
}
