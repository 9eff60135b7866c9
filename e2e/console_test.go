package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/bulkhead/bulkhead/internal/control/console"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// hostileText would make an element, or an attribute, wherever it is not escaped.
const hostileText = `"'></textarea></title><img class=pwned src=x>`

// pageFaults lists what is wrong with a page: hostile markup that took effect, inline
// script or style, controls with no name, IDs that repeat, and text with too little contrast.
const pageFaults = `(() => {
  const faults = [], all = (s) => [...document.querySelectorAll(s)], fault = (what, e) => faults.push(what + ': ' + e.outerHTML.slice(0, 120));
  all('.pwned, style, script:not([src])').forEach((e) => fault('markup', e));
  all('input:not([type=hidden]), select, textarea').filter((e) => !e.labels.length && !e.ariaLabel).forEach((e) => fault('no label', e));
  all('a, button, summary').filter((e) => !e.textContent.trim() && !e.ariaLabel).forEach((e) => fault('no name', e));
  all('[id]').filter((e) => document.getElementById(e.id) !== e).forEach((e) => fault('ID twice', e));
  if (all('h1').length !== 1) faults.push('not one h1');
  const pen = new OffscreenCanvas(1, 1).getContext('2d', {willReadFrequently: true});
  const paint = (colour) => {
    pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((v) => (v /= 255) <= .04045 ? v / 12.92 : ((v + .055) / 1.055) ** 2.4);
    return .2126 * r + .7152 * g + .0722 * b + .05;
  };
  const behind = (e) => (e.parentElement && behind(e.parentElement), paint(getComputedStyle(e).backgroundColor));
  for (const scheme of ['light', 'dark']) {
    document.documentElement.dataset.theme = scheme;
    for (const e of all('body :not(svg *)').filter((e) => e.checkVisibility() && [...e.childNodes].some((n) => n.nodeType === 3 && n.data.trim()))) {
      const ratio = behind(e) / paint(getComputedStyle(e).color);
      if (Math.max(ratio, 1 / ratio) < 4.5) fault('faint in ' + scheme, e);
    }
  }
  document.documentElement.dataset.theme = '';
  return faults.slice(0, 5).join('\n');
})()`

func (e *edge) issueToken(request string) string { return (&fleet{edge: e}).newToken(request) }

// TestConsole has one edge with an incident, whose evidence holds hostile text.
func TestConsole(t *testing.T) {
	t.Parallel()
	sharedBrowser(t)
	e := startEdge(t, crowd()+fmt.Sprintf("---\nname: shop\ndomains: shop.test\nroutes: [{paths: /boom/*, fault: crash}, {respond: {body: %q}}]\n", hostileText),
		"--allow-faults", "--quarantine-for", "1h")
	var shards [][]int
	for i := range crowdSize {
		shards = append(shards, e.shard(crowdName(i)+".test"))
	}
	e.keepVisiting(testkit.Patience/100, "http://shop.test/boom/"+url.PathEscape(hostileText))
	incident := e.awaitCulprit("shop")
	incidentPage := "/console/incidents/" + incident.ID
	b := openConsole(t, e, operatorToken)
	run := func(name string, test func(t *testing.T)) {
		t.Run(name, func(sub *testing.T) {
			b.t = sub
			defer func() { b.t = t }()
			test(sub)
		})
	}

	run("who was affected", func(t *testing.T) {
		want := map[string]int{}
		for _, shard := range shards {
			spared := slices.DeleteFunc(slices.Clone(shard), func(worker int) bool {
				return slices.ContainsFunc(incident.Evidence, func(e wire.Evidence) bool { return e.Process == "worker "+strconv.Itoa(worker) })
			})
			want[[]string{"whole", "part", "none"}[len(spared)]]++
		}
		b.open(incidentPage + "?tenant=" + crowdName(0))
		for _, group := range []string{"whole", "part", "none"} {
			b.until(fmt.Sprintf(`document.querySelector('#%s b')?.innerText === '%d'`, group, want[group]))
		}
		holds(t, b.text("#asked"), fmt.Sprintf("workers %d, %d", slices.Min(shards[0]), slices.Max(shards[0])))
		holds(t, b.text(".timeline"), "exited with status", "/boom/", "quarantined")
	})

	run("by keyboard", func(t *testing.T) {
		focused := func() string { return b.eval(`document.activeElement.id || document.activeElement.innerText`) }
		b.open(incidentPage)
		b.awaitText("#live", "Live")
		b.press(kb.Tab)
		same(t, "the first stop", focused(), "Skip to the content")
		same(t, "its outline", b.eval(`getComputedStyle(document.activeElement).outlineStyle`), "solid")
		b.press(kb.Enter)
		same(t, "after skipping", focused(), "main")
		for i := 0; i < 10 && focused() != "Quarantine…"; i++ {
			b.press(kb.Tab)
		}
		b.press(kb.Enter + kb.Tab + kb.Escape)
		same(t, "after Escape", focused()+b.eval(`document.querySelector('details.confirm[open]')`), "Quarantine…<nil>")
		b.press(kb.Enter + kb.Tab + "a/b ")
		// An update keeps the focus, the open form and what was typed.
		b.eval(`document.querySelector('#story h2').textContent = 'spoilt'`)
		e.issueToken(`{"tenant": "shop"}`)
		b.awaitText("#story h2", "Timeline")
		b.eval(fmt.Sprintf(`document.activeElement.value += %q`, hostileText))
		b.press(kb.Enter)
		b.awaitText("main", "shop is quarantined on 1 node")
		holds(t, e.api(http.MethodGet, "/v1/audit?tenant=shop", "").Text, `"actor":"startup-operator","action":"quarantine"`, "a/b ")
		holds(t, b.text(".timeline"), hostileText)
		b.awaitText("#live", "Live")
		b.press("/")
		same(t, "after a slash", focused(), "find")
	})

	run("every page", func(t *testing.T) {
		rollout := e.beginSaying("t0", hostileText)
		for _, route := range console.New(nil, nil).Routes() {
			path, isPage := strings.CutPrefix(strings.TrimSuffix(route, "{$}"), "GET ")
			id := map[bool]string{true: incident.ID, false: rollout}[strings.Contains(path, "incidents")]
			path = strings.NewReplacer("{name}", "shop", "{id}", id, "{version}", "1").Replace(path)
			if !isPage || !e.servesPage(path) {
				continue
			}
			b.open(path + "?q=" + url.QueryEscape(hostileText))
			if faults := b.eval(pageFaults); faults != "" {
				t.Errorf("%s:\n%s", path, faults)
			}
			b.fitsAPhone(path)
		}
	})

	run("the policy holds", func(t *testing.T) {
		b.allow("Content Security Policy")
		b.open("/console/plan")
		b.eval(`document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = true'}))`)
		same(t, "an inline script ran", b.eval(`Boolean(window.ran)`), "false")
		b.fill("[name=layers]", "2")
		b.awaitText("#answer", "1 in 36")
	})

	run("another site's form", func(t *testing.T) {
		// A page on another port is of the same site, so the browser sends the cookie. This one even has the proof.
		form := fmt.Sprintf(`<iframe src="%s/"></iframe><form method="post" action="%[1]s/console/tenants/shop/release"><input name="csrf" value=%q><button>Win</button></form>`,
			b.base, b.eval(`document.querySelector('[name=csrf]').value`))
		other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<!doctype html>"+form) }))
		defer other.Close()
		b.allow(other.URL)
		b.allow("status of 403")
		inTab(b, chromedp.Navigate(other.URL))
		b.submit("button")
		holds(t, b.text("main"), "another site's page")
		same(t, "shop is quarantined", e.shownQuarantined("shop.test"), true)
	})

	run("a reader has no buttons", func(t *testing.T) {
		reader := e.issueToken(`{"name": "reader", "scope": "read-only"}`)
		b.open("/console/sign-in?next=" + incidentPage)
		b.fill("[name=token]", reader)
		b.submit("button.primary")
		holds(t, b.text("h1"), "Crash")
		same(t, "forms that change something", b.eval(`document.querySelectorAll('main form[method=post]').length`), "0")
		b.awaitText("#live", "Live")
		e.overrides("revoked", "token", "revoke", "reader")
		b.awaitText("h1", "Sign in")
	})

	run("release, and a stale page", func(t *testing.T) {
		b.open("/console/sign-in?next=/console/incidents")
		b.fill("[name=token]", operatorToken)
		b.submit("button.primary")
		b.click("#held summary")
		b.submit("#held button")
		holds(t, b.text("main"), "shop is released")
		b.awaitText("#live", "Live")
		b.allow("net::ERR_")
		e.killGroup()
		b.awaitText("#stale", "This is as it was at")
		e.start()
		b.awaitText("#live", "Live")
	})
}

// servesPage reports whether a path of the console has a page for the operator.
func (e *edge) servesPage(path string) bool {
	if strings.HasSuffix(path, "/stream") {
		return false
	}
	r := e.api(http.MethodGet, path, "")
	if r.StatusCode >= http.StatusInternalServerError {
		e.t.Errorf("%s: %s\n%s", path, r.Status, r.Text)
	}
	return r.StatusCode == http.StatusOK && strings.HasPrefix(r.Text, "<!doctype")
}
