package e2e

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/andybalholm/brotli"
	"go.yaml.in/yaml/v4"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// importTemplate runs the import and `check`, and returns the tenants and the report.
func importTemplate(t *testing.T, file string, flags ...string) (tenants, report string) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(binary, append([]string{"import", "frontdoor", file}, flags...)...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		t.Fatalf("import %s %v: %v\n%s", file, flags, err, &stderr)
	}
	path := filepath.Join(t.TempDir(), "imported.yaml")
	testkit.Check(t, os.WriteFile(path, stdout.Bytes(), 0o600))
	if text, err := exec.Command(binary, "check", path).CombinedOutput(); err != nil {
		t.Fatalf("check of %s %v: %v\n%s\n%s", file, flags, err, text, &stdout)
	}
	return stdout.String(), stderr.String()
}

// The countries of the clients' addresses. Others have none.
const (
	fromCanada = "From: 192.0.2.1"
	fromChina  = "From: 192.0.2.65"
	fromBrazil = "From: 192.0.2.129"
	fromUSA    = "From: 192.0.2.193"
)

// arrival is one edge that serves imported tenants, with a stand-in on loopback
// for each origin that they name.
type arrival struct {
	*edge
	authority *testkit.Authority
	standIns  map[string]string // by the origin's URL
	tenants   int
	answers   atomic.Int64
	probes    sync.Map // "ORIGIN METHOD TARGET"
}

func newArrival(t *testing.T) *arrival {
	countries := map[string]string{"192.0.2.0/26": "CA", "192.0.2.64/26": "CN", "192.0.2.128/26": "BR", "192.0.2.192/26": "US"}
	e := newEdge(t, "--workers", "2", "--proxy-protocol", "--geoip", writeGeoIP(t, countries))
	return &arrival{edge: e, authority: testkit.NewAuthority(t), standIns: map[string]string{}}
}

// take gives the edge imported tenants, changed in their names and their origins' addresses only.
func (a *arrival) take(tenants string) {
	for documents := yaml.NewDecoder(strings.NewReader(tenants)); ; {
		var document map[string]any
		err := documents.Decode(&document)
		if errors.Is(err, io.EOF) {
			return
		}
		testkit.Check(a.t, err)
		a.tenants++
		document["name"] = fmt.Sprint("imported", a.tenants)
		a.redirectOrigins(document)
		groups, _ := document["origin_groups"].(map[string]any)
		for _, group := range groups {
			a.redirectOrigins(group.(map[string]any))
		}
		text, err := json.Marshal(document)
		testkit.Check(a.t, err)
		a.write(fmt.Sprint(document["name"], ".json"), string(text))
	}
}

func (a *arrival) redirectOrigins(group map[string]any) {
	if group["origins"] == nil {
		return
	}
	origins, isList := group["origins"].([]any)
	if !isList {
		origins = []any{group["origins"]}
	}
	for i, written := range origins {
		origin, isWhole := written.(map[string]any)
		if !isWhole {
			origin = map[string]any{"url": written}
		}
		address := origin["url"].(string)
		if strings.HasPrefix(address, "https:") {
			origin["ca"] = a.authority.Cert
		}
		origin["url"], origins[i] = a.standIn(address), origin
	}
	group["origins"] = origins
}

// standIn returns the URL of a listener that plays an origin. Its certificate
// has that origin's name and no other, as Front Door would insist.
func (a *arrival) standIn(origin string) string {
	if a.standIns[origin] == "" {
		address, err := url.Parse(origin)
		testkit.Check(a.t, err)
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { a.answer(origin, w, r) }))
		if address.Scheme == "https" {
			server.TLS = &tls.Config{Certificates: []tls.Certificate{a.authority.Issue(a.t, address.Hostname(), "127.0.0.1").TLS}}
			server.StartTLS()
		} else {
			server.Start()
		}
		a.t.Cleanup(server.Close)
		a.standIns[origin] = server.URL
	}
	return a.standIns[origin]
}

// answer sends a sighting, numbered and long enough to compress. The request's
// X-Cache-Control and X-Content-Type set those headers of the response.
func (a *arrival) answer(origin string, w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("X-Bulkhead-Probe") != "" {
		a.probes.Store(origin+" "+r.Method+" "+r.RequestURI, true)
		return
	}
	size, _ := io.Copy(io.Discard, r.Body)
	text, _ := json.Marshal(sighting{Origin: origin, Host: r.Host, Target: r.RequestURI, Header: r.Header, BodyBytes: size})
	text = append(text, strings.Repeat(" ", 2000)...)
	for name, value := range map[string]string{
		"Cache-Control": r.Header.Get("X-Cache-Control"), "Content-Type": cmp.Or(r.Header.Get("X-Content-Type"), "text/plain"),
		"Content-Length": strconv.Itoa(len(text)), "X-Answer": fmt.Sprint(a.answers.Add(1)), "X-Origin": "here", "X-Powered-By": "tests",
	} {
		if value != "" {
			w.Header().Set(name, value)
		}
	}
	_, _ = w.Write(text)
}

// visitor is one subtest's browser.
type visitor struct {
	*arrival
	t       *testing.T
	clients map[string]*http.Client
	seen    map[string]bool // X-Answer
}

func (a *arrival) visitor(t *testing.T) *visitor {
	return &visitor{arrival: a, t: t, clients: map[string]*http.Client{}, seen: map[string]bool{}}
}

// from returns a client whose connections come, by the PROXY protocol, from an
// address with perhaps a port. It may be made to speak "h2" or "tls1.2".
func (v *visitor) from(address, speaks string) *http.Client {
	if v.clients[address+speaks] != nil {
		return v.clients[address+speaks]
	}
	source, err := netip.ParseAddrPort(address)
	if err != nil {
		source = netip.AddrPortFrom(netip.MustParseAddr(address), 50000)
	}
	client := v.client(speaks == "h2")
	transport := client.Transport.(*http.Transport)
	if speaks == "tls1.2" {
		transport.TLSClientConfig.MaxVersion = tls.VersionTLS12
	}
	direct := transport.DialContext
	transport.DialContext = func(ctx context.Context, network, to string) (net.Conn, error) {
		conn, err := direct(ctx, network, to)
		if err == nil {
			_, port, _ := net.SplitHostPort(to)
			family := map[bool]string{true: "TCP4 %s 127.0.0.1", false: "TCP6 %s ::1"}[source.Addr().Is4()]
			_, err = fmt.Fprintf(conn, "PROXY "+family+" %d %s\r\n", source.Addr(), source.Port(), port)
		}
		return conn, err
	}
	v.clients[address+speaks] = client
	return client
}

// encounter is what came of a request.
type encounter struct {
	t     *testing.T
	what  string
	facts map[string]string
}

// ask sends "[METHOD] URL" with header lines. Three are not headers: From and
// Speaks choose the client, and Body is a form.
func (v *visitor) ask(request string, lines ...string) encounter {
	v.t.Helper()
	header := http.Header{"User-Agent": {"Mozilla/5.0 (X11; Linux x86_64; rv:130.0) Gecko/20100101 Firefox/130.0"}, "Accept": {"*/*"}}
	for _, line := range append([]string{fromCanada}, lines...) {
		name, value, _ := strings.Cut(line, ": ")
		header.Set(name, value)
	}
	client, body := v.from(header.Get("From"), header.Get("Speaks")), header.Get("Body")
	for _, name := range []string{"From", "Speaks", "Body"} {
		header.Del(name)
	}
	if body != "" {
		header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	method, address, hasMethod := strings.Cut(request, " ")
	if !hasMethod {
		method, address = http.MethodGet, request
	}
	r, err := http.NewRequest(method, address, strings.NewReader(body))
	testkit.Check(v.t, err)
	r.Header = header
	response, err := client.Do(r)
	return encounter{v.t, fmt.Sprintf("%s %.80q", request, lines), v.factsOf(readReply(v.t, response, err))}
}

// factsOf has a response's headers by name, those that the origin got after
// "sent ", and status, body, cached, origin, host, target and uploaded.
func (v *visitor) factsOf(r reply) map[string]string {
	var body io.Reader = strings.NewReader(r.Text)
	var err error
	switch r.Header.Get("Content-Encoding") {
	case "br":
		body = brotli.NewReader(body)
	case "gzip":
		body, err = gzip.NewReader(body)
		testkit.Check(v.t, err)
	}
	text, err := io.ReadAll(body)
	testkit.Check(v.t, err)
	var seen sighting
	_ = json.Unmarshal(text, &seen) // the edge's own answers name no origin
	answer := r.Header.Get("X-Answer")
	facts := map[string]string{
		"status": strconv.Itoa(r.StatusCode), "body": string(text), "cached": strconv.FormatBool(answer != "" && v.seen[answer]),
		"origin": seen.Origin, "host": seen.Host, "target": seen.Target, "uploaded": fmt.Sprint(seen.BodyBytes),
	}
	v.seen[answer] = true
	for side, header := range map[string]http.Header{"": r.Header, "sent": seen.Header} {
		for name, values := range header {
			facts[strings.TrimSpace(side+" "+strings.ToLower(name))] = strings.Join(values, "\n")
		}
	}
	return facts
}

// gets fails the test unless each "fact=value" holds. With ~= the value is a part.
func (v encounter) gets(wanted ...string) {
	v.t.Helper()
	for _, want := range wanted {
		name, value, _ := strings.Cut(want, "=")
		name, partly := strings.CutSuffix(strings.ToLower(name), "~")
		if got := v.facts[name]; got != value && (!partly || !strings.Contains(got, value)) {
			v.t.Errorf("%s: %s is %.200q, want %q (status %s %s)", v.what, name, got, value, v.facts["status"], v.facts["proxy-status"])
		}
	}
}

func (v encounter) passes() {
	v.t.Helper()
	v.gets("status=200", "origin~=://")
}

func (v encounter) isBlocked() {
	v.t.Helper()
	v.gets("status=403", "X-Answer=")
}

// twice returns the second of two like requests, of which the first must reach an origin.
func (v *visitor) twice(request string, lines ...string) encounter {
	v.t.Helper()
	v.ask(request, lines...).gets("status=200", "cached=false")
	return v.ask(request, lines...)
}

// exhaust returns what follows a number of like requests, which must pass.
func (v *visitor) exhaust(limit int, request string, lines ...string) encounter {
	v.t.Helper()
	for range limit {
		v.ask(request, lines...).passes()
	}
	return v.ask(request, lines...)
}

func (v *visitor) awaitProbe(probe string) {
	v.t.Helper()
	testkit.Eventually(v.t, "a probe: "+probe, func() bool {
		_, seen := v.probes.Load(probe)
		return seen
	})
}
