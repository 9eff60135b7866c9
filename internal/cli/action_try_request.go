package cli

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/contract"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// request returns the one that the flags describe. Its host is empty if they give none.
func (c *actionTestCommand) request() (r *contract.Request, err error) {
	r = &contract.Request{Method: strings.ToUpper(c.Method), Country: c.Country}
	if r.Header, err = headerLines("--header", c.Header); err != nil {
		return nil, err
	}
	if r.URL, err = c.url(); err != nil {
		return nil, err
	}
	if !httpguts.ValidHeaderFieldName(r.Method) {
		return nil, fmt.Errorf("%s is not a method; write one such as POST", tenant.Quote(c.Method))
	}
	if c.Country != "" && (len(c.Country) != 2 || strings.Trim(strings.ToUpper(c.Country), "ABCDEFGHIJKLMNOPQRSTUVWXYZ") != "") {
		return nil, fmt.Errorf("%s is not a country's code; write its two letters, such as DE", tenant.Quote(c.Country))
	}
	if c.ClientIP != "" {
		if r.Client, err = netip.ParseAddr(c.ClientIP); err != nil {
			return nil, fmt.Errorf("%s is not an IP address; write one such as 192.0.2.1", tenant.Quote(c.ClientIP))
		}
	}
	return r, nil
}

// url reads --url as `explain` reads its own.
func (c *actionTestCommand) url() (*url.URL, error) {
	scheme, authority, target := (&wire.ExplainRequest{URL: c.URL, Headers: c.Header}).Split()
	if scheme == "" {
		scheme = "https"
	}
	u, err := url.Parse(scheme + "://" + authority + target)
	var cause *url.Error
	switch {
	case errors.As(err, &cause):
		return nil, fmt.Errorf("--url is not a URL (%w); write it as in https://shop.example.com/cart", cause.Err)
	case scheme != "http" && scheme != "https":
		return nil, fmt.Errorf("--url has the scheme %s; use http or https", tenant.Quote(scheme))
	}
	return u, err
}

// headerLines never quotes a value, which may be a token.
func headerLines(flag string, lines []string) (header []sandbox.Pair, err error) {
	for i, line := range lines {
		name, value, found := strings.Cut(line, ":")
		if value = strings.Trim(value, " \t"); !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("%s number %d is not a header; write it on one line, as in 'X-Team: blue'", flag, i+1)
		}
		header = append(header, sandbox.Pair{Name: name, Value: value})
	}
	return header, nil
}

// event returns what the request hook is given.
func (c *actionTestCommand) event(r *contract.Request, route string) (*sandbox.Event, error) {
	e := r.Event()
	for _, entry := range append([]string{"route=" + route}, c.Context...) {
		name, value, found := strings.Cut(entry, "=")
		if !found || name == "" {
			return nil, fmt.Errorf("--context %s is not NAME=VALUE; write it as in is_mobile=1", tenant.Quote(entry))
		}
		e.Context = slices.DeleteFunc(e.Context, func(p sandbox.Pair) bool { return p.Name == name })
		e.Context = append(e.Context, sandbox.Pair{Name: name, Value: value})
	}
	return e, nil
}
