package console

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const livePath = prefix + "rollouts"

func TestSignIn(t *testing.T) {
	t.Parallel()
	var ahead atomic.Int64
	s := startSite(t, control.Options{Now: func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }})
	s.shows(s.ask(200, "/", nil), "BULKHEAD_TOKEN", `type="password"`)
	if to := s.ask(303, livePath+"?tenant=a", nil).header.Get("Location"); to != signInPath+"?next=%2Fconsole%2Frollouts%3Ftenant%3Da" {
		t.Errorf("sent to %s", to)
	}
	for secret, status := range map[string]int{
		"": 401, "wrong": 401, "two\nlines": 401, strings.Repeat("x", 2000): 400, strings.Repeat("x", 20_000): 413,
		s.token(wire.TokenRequest{Scope: wire.ScopeNode}): 403, s.token(wire.TokenRequest{Scope: wire.ScopeDNS}): 403,
	} {
		if page := s.ask(status, signInPath, url.Values{"token": {secret}}); len(page.cookies) > 0 || secret != "" && strings.Contains(page.text, secret) {
			t.Errorf("%.20q set a cookie, or was shown", secret)
		}
	}

	for _, tls := range []bool{false, true} {
		r := httptest.NewRequest(http.MethodPost, map[bool]string{true: "https", false: "http"}[tls]+"://admin.test"+signInPath,
			strings.NewReader(url.Values{"token": {"\uFEFF" + operatorSecret + "\r\n"}, "next": {livePath}}.Encode()))
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		w := httptest.NewRecorder()
		s.console.ServeHTTP(w, r)
		c, err := http.ParseSetCookie(w.Header().Get("Set-Cookie"))
		testkit.Check(t, err)
		sealed, _ := base64.RawURLEncoding.DecodeString(c.Value)
		if !c.HttpOnly || c.SameSite != http.SameSiteLaxMode || c.Secure != tls || strings.HasPrefix(c.Name, hostOnly) != tls || c.MaxAge <= 0 ||
			strings.Contains(c.Value+string(sealed), "operator") || w.Header().Get("Location") != livePath {
			t.Errorf("with TLS %v: %v", tls, w.Header())
		}
	}

	cookie, _ := s.signIn(operatorSecret)
	s.shows(s.ask(401, "/v1/tenants", nil, cookie), "the request has no token")
	s.shows(s.ask(404, "/nothing", nil, "Authorization: Bearer "+operatorSecret), "/openapi.json lists them")
	s.shows(s.ask(404, prefix+"nothing", nil, cookie), "no such page")
	s.shows(s.ask(404, "/", url.Values{}, "Authorization: Bearer "+operatorSecret), "/openapi.json lists them")
	s.ask(200, livePath, nil, cookie, "Authorization: Bearer of-a-proxy-in-front")
	s.ask(303, livePath, nil, cookie[:len(cookie)-8]+"AAAAAAAA")
	ahead.Store(int64(control.SessionLife))
	s.ask(303, livePath, nil, cookie)
}

func TestASessionEndsEverywhere(t *testing.T) {
	t.Parallel()
	options := control.Options{Database: testkit.Postgres(t), KeyFile: filepath.Join(t.TempDir(), "key")}
	one, other := startSite(t, options), startSite(t, options)
	secret := one.token(wire.TokenRequest{Name: "pat", Scope: wire.ScopeReadOnly})
	leaving, form := one.signIn(secret)
	staying, _ := one.signIn(secret)
	ends := func(cookie string, end func()) {
		_, await := other.stream(livePath, cookie)
		if !await("event: page") {
			t.Fatal("the other control sent no page")
		}
		if end(); !await("event: signed-out") || await("never") {
			t.Error("the stream did not end, with a word")
		}
		other.ask(303, livePath, nil, cookie)
	}
	ends(leaving, func() { one.ask(303, signOutPath, form, leaving) })
	ends(staying, func() {
		_, err := one.api.RevokeToken(t.Context(), "pat")
		testkit.Check(t, err)
	})
}

func TestNoRestoreBringsBackASession(t *testing.T) {
	t.Parallel()
	options := control.Options{KeyFile: filepath.Join(t.TempDir(), "key")}
	lost := startSite(t, options)
	var backup bytes.Buffer
	testkit.Check(t, lost.service.Backup(t.Context(), &backup))
	fresh := startSite(t, options)
	var cookies []string
	for _, s := range []*site{lost, fresh} {
		cookie, form := s.signIn(operatorSecret)
		s.ask(303, signOutPath, form, cookie)
		cookies = append(cookies, cookie)
	}
	staying, _ := fresh.signIn(operatorSecret)
	_, err := fresh.service.Restore(t.Context(), control.RestoreRequest{Backup: &backup, Report: func(wire.RestoreEvent) {}})
	testkit.Check(t, err)
	fresh.ask(200, livePath, nil, staying)
	for _, cookie := range cookies {
		fresh.ask(303, livePath, nil, cookie)
	}
}

func TestABrowserSignsOutWhileTheDatabaseIsAway(t *testing.T) {
	t.Parallel()
	s := startSite(t, control.Options{})
	cookie, form := s.signIn(operatorSecret)
	_, await := s.stream(livePath, cookie)
	testkit.Check(t, s.service.Close())
	if await("signed-out") {
		t.Error("the stream said that the session had ended")
	}
	s.shows(s.ask(503, livePath, nil, cookie), "database is unavailable")
	s.ask(403, signOutPath, url.Values{}, cookie)
	if page := s.ask(503, signOutPath, form, cookie); len(page.cookies) != 1 || page.cookies[0].MaxAge >= 0 {
		t.Errorf("the cookie stays: %v", page.header)
	}
}

func TestSignOutsAreBounded(t *testing.T) {
	t.Parallel()
	s := startSite(t, control.Options{})
	sessions, ctx := s.console.sessions, t.Context()
	bystander, early := sessions.BeginSession("other", "x"), sessions.BeginSession("busy", "x")
	var first string
	for i := range store.MaxSignOuts + 1 {
		text := sessions.BeginSession("busy", "x")
		if i == 0 {
			first = text
		}
		session, err := sessions.ResumeSession(ctx, text)
		testkit.Check(t, err)
		testkit.Check(t, sessions.EndSession(ctx, session))
	}
	for text, holds := range map[string]bool{first: false, early: false, bystander: true, sessions.BeginSession("busy", "x"): true} {
		if _, err := sessions.ResumeSession(ctx, text); (err == nil) != holds {
			t.Errorf("a session that should hold (%v): %v", holds, err)
		}
	}
}

// TestEveryRouteIsGuarded holds later routes too to the rules of sessions and forms.
func TestEveryRouteIsGuarded(t *testing.T) {
	t.Parallel()
	s := startSite(t, control.Options{})
	cookie, form := s.signIn(operatorSecret)
	_, othersForm := s.signIn(operatorSecret)
	for _, route := range s.console.Routes() {
		method, path, _ := strings.Cut(regexp.MustCompile(`{\w+}`).ReplaceAllString(strings.TrimSuffix(route, "{$}"), "shop"), " ")
		if method == http.MethodGet {
			s.ask(403, path, nil, cookie, "Sec-Fetch-Site: same-site", "Sec-Fetch-Mode: cors")
			if path != "/" && path != signInPath && !strings.HasPrefix(path, prefix+"assets/") {
				page := s.ask(303, path, nil)
				if policy := page.header.Get("Content-Security-Policy"); policy != contentPolicy || strings.Contains(policy, "unsafe") {
					t.Errorf("%s has the policy %q", path, policy)
				}
			}
			continue
		}
		for _, from := range []string{"Sec-Fetch-Site: same-site", "Sec-Fetch-Site: cross-site", "Origin: http://127.0.0.1:1", "Origin: null"} {
			s.shows(s.ask(403, path, form, cookie, from), "another site")
		}
		if path != signInPath {
			s.ask(401, path, form)
			s.shows(s.ask(403, path, url.Values{}, cookie), "not from this session")
			s.ask(403, path, othersForm, cookie)
			s.ask(403, path+"?"+form.Encode(), url.Values{}, cookie)
		}
	}
	s.ask(200, livePath, nil, cookie, "Sec-Fetch-Site: cross-site", "Sec-Fetch-Mode: navigate")
}

func TestStreamsAreBounded(t *testing.T) {
	t.Parallel()
	s := startSite(t, control.Options{})
	cookie, _ := s.signIn(s.token(wire.TokenRequest{Name: "greedy", Tenant: "shop"}))
	greedy := wire.Token{Name: "its-other-token", Scope: wire.ScopeTenant, Tenant: "shop"}
	s.console.streams.add(greedy, maxStreamsEach-1)
	for _, want := range []int{200, 429} {
		if status, _ := s.stream(livePath, cookie); status != want {
			t.Errorf("status %d, want %d", status, want)
		}
	}
	admitted, tenants := maxStreamsEach, 1
	for ; admitted < maxStreams; tenants++ {
		for s.console.streams.add(wire.Token{Scope: wire.ScopeTenant, Tenant: strconv.Itoa(tenants)}, 1) {
			admitted++
		}
	}
	if s.console.streams.add(wire.Token{Scope: wire.ScopeTenant, Tenant: "late"}, 1) || tenants < 2*maxStreams/maxStreamsEach {
		t.Errorf("%d tenants took %d streams, and there may be more", tenants, admitted)
	}
	if status, _ := s.stream(livePath, "Authorization: Bearer "+operatorSecret); status != 200 {
		t.Errorf("the operator's has status %d", status)
	}
}

// A tenant's uploads that never end hold up its own requests, by the console or the API, and nobody else's.
func TestATenantHasFewRequestsUnderWay(t *testing.T) {
	t.Parallel()
	s := startSite(t, control.Options{})
	greedy, other := "Authorization: Bearer "+s.token(wire.TokenRequest{Tenant: "shop"}), "Authorization: Bearer "+s.token(wire.TokenRequest{Tenant: "other"})
	for upload, read := range map[string]string{creationPath(wire.KindTenant): prefix + "incidents", "/v1/apply": "/v1/rollouts"} {
		var uploads []net.Conn
		for range 4 {
			conn, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
			testkit.Check(t, err)
			uploads = append(uploads, conn)
			_, _ = fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: a\r\n%s\r\nContent-Type: application/x-www-form-urlencoded\r\n"+
				"Content-Length: 9\r\nExpect: 100-continue\r\n\r\n", upload, greedy)
			_, err = conn.Read(make([]byte, 1)) // The server asks for the body once it reads it.
			testkit.Check(t, err)
		}
		s.ask(200, read, nil, other)
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		if response, err := http.DefaultTransport.RoundTrip(s.request(ctx, read, nil, []string{greedy})); err == nil {
			t.Errorf("%s did not wait, and has status %d", read, response.StatusCode)
			_ = response.Body.Close()
		}
		cancel()
		for _, conn := range uploads {
			_ = conn.Close()
		}
		s.ask(200, read, nil, greedy)
	}
}

func FuzzLocalPath(f *testing.F) {
	for _, target := range []string{
		"/console/a?b=c", "//evil.test", `/\evil.test`, "https://evil.test/console/a", "/console/../..//evil.test", "/console/%2e%2e/%5cevil.test",
		"/\t/evil.test", "javascript:alert(1)", "/v1/backup", "console/a", "/console/a?\r\nb", `/console/..\..\/evil.test`,
	} {
		f.Add(target)
	}
	safe := regexp.MustCompile(`^/(console/[^\\?#]+)?([?#][^\r\n]*)?$`)
	f.Fuzz(func(t *testing.T, target string) {
		if got := localPath(target); !safe.MatchString(got) || localPath(got) != got {
			t.Errorf("%q leads to %q", target, got)
		}
	})
}
