package console

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/control/api"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const operatorSecret = "the-operator's-own-token"

// site is a console on a real control, with no nodes.
type site struct {
	*testing.T
	console *Console
	service *control.Service
	url     string
	// api has the operator's token.
	api *wire.Client
}

func startSite(t *testing.T, options control.Options) *site {
	options.Data, options.Token, options.Settled, options.Logger = t.TempDir(), operatorSecret, true, slog.New(slog.DiscardHandler)
	service, err := control.Open(t.Context(), options)
	testkit.Check(t, err)
	t.Cleanup(func() { _ = service.Close() })
	c := New(api.New(service, api.Options{}), service)
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	return &site{T: t, console: c, service: service, url: server.URL, api: c.client.As(operatorSecret)}
}

func (s *site) token(request wire.TokenRequest) string {
	token, err := s.api.CreateToken(s.Context(), request)
	testkit.Check(s, err)
	return token.Secret
}

// answer is a whole reply.
type answer struct {
	status  int
	header  http.Header
	cookies []*http.Cookie
	text    string
}

// request is a GET, or with a form a POST. Each header reads "Name: value".
func (s *site) request(ctx context.Context, path string, form url.Values, headers []string) *http.Request {
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	r, err := http.NewRequestWithContext(ctx, method, s.url+path, strings.NewReader(form.Encode()))
	testkit.Check(s, err)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	return r
}

// ask makes a request, follows no redirect, and checks the status.
func (s *site) ask(status int, path string, form url.Values, headers ...string) answer {
	s.Helper()
	response, err := http.DefaultTransport.RoundTrip(s.request(s.Context(), path, form, headers))
	testkit.Check(s, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	testkit.Check(s, err)
	if response.StatusCode != status {
		s.Fatalf("%s %q: status %d, want %d\n%s", path, headers, response.StatusCode, status, text)
	}
	return answer{response.StatusCode, response.Header, response.Cookies(), string(text)}
}

// shows checks that a page has each part, but none of those that begin with "!".
func (s *site) shows(page answer, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if text, absent := strings.CutPrefix(part, "!"); strings.Contains(page.text, text) == absent {
			s.Errorf("want %q in:\n%s", part, page.text)
		}
	}
}

// signIn returns a session's Cookie header, and a form with its proof.
func (s *site) signIn(secret string) (cookie string, form url.Values) {
	s.Helper()
	c := s.ask(http.StatusSeeOther, signInPath, url.Values{"token": {secret}}).cookies[0]
	cookie = "Cookie: " + c.Name + "=" + c.Value
	page := s.ask(http.StatusOK, prefix+"incidents", nil, cookie)
	return cookie, url.Values{"csrf": {regexp.MustCompile(`name="csrf" value="(\w+)"`).FindStringSubmatch(page.text)[1]}}
}

// stream opens a page's events. await reads until a line that holds text, and reports whether it came.
func (s *site) stream(path, cookie string) (status int, await func(text string) bool) {
	ctx, cancel := context.WithTimeout(s.Context(), 3*testkit.Patience)
	response, err := http.DefaultTransport.RoundTrip(s.request(ctx, path, nil, []string{cookie, "Accept: text/event-stream"}))
	s.Cleanup(cancel)
	testkit.Check(s, err)
	s.Cleanup(func() { _ = response.Body.Close() })
	lines := bufio.NewScanner(response.Body)
	return response.StatusCode, func(text string) bool {
		for lines.Scan() {
			if strings.Contains(lines.Text(), text) {
				return true
			}
		}
		testkit.Check(s, lines.Err())
		return false
	}
}
