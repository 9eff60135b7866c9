package e2e

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// livePage leaves, in window.outcome, what each of a browser's ways to talk brought back.
const livePage = `<!doctype html><script>
const fetched = fetch('/echo', {method: 'POST', body: 'fetched'}).then(r => r.text());
const streamed = new Promise((resolve, reject) => {
  const source = new EventSource('/events');
  source.onmessage = e => { source.close(); resolve(e.data) };
  source.onerror = () => reject(new Error('EventSource failed'));
});
const echoed = new Promise((resolve, reject) => {
  const socket = new WebSocket('wss://' + location.host + '/socket');
  socket.onopen = () => socket.send('echoed');
  socket.onmessage = e => { socket.close(); resolve(e.data) };
  socket.onerror = () => reject(new Error('WebSocket failed'));
});
window.outcome = Promise.all([fetched, streamed, echoed]).then(all =>
  [...all, performance.getEntriesByType('navigation')[0].nextHopProtocol].join(' '));
</script>`

// startExamples serves the example tenants, and live.localhost from an origin.
func startExamples(t *testing.T) *edge {
	origin := startCleartext(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/":
			_, _ = io.WriteString(w, livePage)
		case "/events":
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.WriteString(w, "data: streamed\n\n")
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		default:
			mirror(w, r)
		}
	})
	e := newEdge(t)
	testkit.Check(t, os.CopyFS(e.Tenants, os.DirFS("../examples/tenants")))
	e.write("live.yaml", fmt.Sprintf("{domains: live.localhost, origins: %q}", origin.URL))
	e.start()
	return e
}

func TestCurl(t *testing.T) {
	t.Parallel()
	program, e := testkit.Program(t, "curl"), startExamples(t)
	upload, data := filepath.Join(t.TempDir(), "upload"), seededBytes(3<<20) // enough for curl to send Expect
	testkit.Check(t, os.WriteFile(upload, data, 0o600))
	for _, c := range []struct{ flag, scheme, version string }{
		{"--http1.0", "http", "1.1"}, {"--http1.1", "http", "1.1"}, {"--http2", "http", "1.1"},
		{"--http1.0", "https", "1.1"}, {"--http1.1", "https", "1.1"}, {"--http2", "https", "2"},
	} {
		t.Run(c.scheme+c.flag, func(t *testing.T) {
			curl := func(url string, args ...string) string {
				t.Helper()
				cmd := exec.Command(program, append([]string{
					"--disable", "--silent", "--show-error", "--fail", "--noproxy", "*", "--max-time", fmt.Sprint(testkit.Patience.Seconds()),
					"--cacert", filepath.Join(e.Data, "ca.pem"), "--connect-to", ":80:" + e.HTTP, "--connect-to", ":443:" + e.HTTPS,
					c.flag, c.scheme + "://" + url,
				}, args...)...)
				text, err := cmd.CombinedOutput()
				if err != nil {
					t.Fatalf("%s: %v: %.200s", url, err, text)
				}
				return string(text)
			}
			same(t, "hello", curl("hello.localhost/", "--write-out", "%{http_version}"), "Hello from Bulkhead.\n"+c.version)
			same(t, "redirect", curl("routes.localhost/account/x", "--location"), "This came over HTTPS.\n")
			holds(t, strings.ToLower(curl("live.localhost/x", "--head")), "content-length: 17")
			same(t, "upload", sha256.Sum256([]byte(curl("live.localhost/echo", "--data-binary", "@"+upload))), sha256.Sum256(data))
		})
	}
}

// browserOptions are those of a headless Chromium that makes no requests of its own.
func browserOptions(t *testing.T, hostRules string) []chromedp.ExecAllocatorOption {
	program := testkit.Program(t, "chromium", "chromium-browser", "google-chrome")
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(program), // with no profile named, chromedp makes a fresh one and removes it
		chromedp.WSURLReadTimeout(3 * testkit.Patience),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", hostRules),
	}
	for _, flag := range []string{
		"headless", "disable-gpu", "disable-quic", "no-first-run", "no-proxy-server",
		"disable-background-networking", "disable-component-update", "disable-sync",
	} {
		options = append(options, chromedp.Flag(flag, true))
	}
	return options
}

// startBrowser starts a browser that can reach only these hosts, at the edge. It
// trusts their keys, having no flag by which to trust the local CA.
func startBrowser(t *testing.T, e *edge, hosts ...string) context.Context {
	var rules, keys []string
	for _, host := range hosts {
		rules = append(rules, "MAP "+host+" 127.0.0.1")
		leaf := rawDialTLS(t, e.HTTPS, e.tlsConfig(host)).tlsState().PeerCertificates[0]
		sum := sha256.Sum256(leaf.RawSubjectPublicKeyInfo)
		keys = append(keys, base64.StdEncoding.EncodeToString(sum[:]))
	}
	options := append(browserOptions(t, strings.Join(append(rules, "MAP * ~NOTFOUND"), ",")),
		chromedp.Flag("ignore-certificate-errors-spki-list", strings.Join(keys, ",")))
	ctx, cancel := context.WithTimeout(context.Background(), 6*testkit.Patience)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return ctx
}

func TestChromium(t *testing.T) {
	t.Parallel()
	e := startExamples(t)
	browser := startBrowser(t, e, "hello.localhost", "routes.localhost", "acme.localhost", "any.preview.localhost", "live.localhost")
	_, plain, _ := net.SplitHostPort(e.HTTP)
	_, secure, _ := net.SplitHostPort(e.HTTPS)
	const text = "location.protocol + document.body.innerText"
	for _, c := range []struct{ url, script, want string }{
		{"http://hello.localhost:" + plain, text, "http:Hello from Bulkhead."},
		{"https://acme.localhost:" + secure, text, "https:One application"},
		{"https://any.preview.localhost:" + secure, text, "https:Any name under"},
		{"http://routes.localhost:" + plain + "/account/settings", text, "https:This came over HTTPS."},
		{"https://live.localhost:" + secure, "window.outcome", "fetched streamed echoed h2"},
	} {
		if err := chromedp.Do(browser, chromedp.Navigate(c.url)); err != nil {
			t.Fatalf("%s: %v", c.url, err)
		}
		got, err := chromedp.Run(browser, chromedp.Evaluate[string](c.script, chromedp.EvalAwaitPromise))
		if err != nil {
			t.Fatalf("%s: %v", c.url, err)
		}
		holds(t, got, c.want)
	}
}
