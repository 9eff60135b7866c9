//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"

	"github.com/chromedp/chromedp"
)

var (
	errStream = errors.New("it is a stream, and not a page")

	proofField = regexp.MustCompile(`name="csrf" value="([^"]+)"`)
	moreLink   = regexp.MustCompile(`id="more"[^>]* href="([^"]+)"`)
)

// consoleVisitor has signed in as a browser does, and fetches pages without their assets.
type consoleVisitor struct {
	client      http.Client
	base, proof string
}

func (r *consoleRun) signIn(ctx context.Context) (*consoleVisitor, error) {
	jar, _ := cookiejar.New(nil) // It never fails.
	v := &consoleVisitor{client: http.Client{Jar: jar, Timeout: r.Cap}, base: "http://" + r.c.Admin}
	// The page that follows is not timed, and calls on no other's work.
	page, err := v.load(ctx, "/console/sign-in", url.Values{"token": {r.c.token}, "next": {"/console/new-template"}}, "")
	found := proofField.FindStringSubmatch(page)
	if found == nil {
		return nil, errors.Join(err, errors.New("signing in has led to no form"))
	}
	v.proof = html.UnescapeString(found[1])
	return v, nil
}

// load gets a page, or posts a form to it, and reads the whole answer, which must say a text.
func (v *consoleVisitor) load(ctx context.Context, path string, form url.Values, says string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, v.base+path, strings.NewReader(form.Encode()))
	if err != nil {
		return "", err
	}
	if form != nil {
		request.Method = http.MethodPost
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	response, err := v.client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.Header.Get("Content-Type") == "text/event-stream" {
		return "", errStream
	}
	body, err := io.ReadAll(response.Body)
	page, astray := string(body), form == nil && response.Request.Response != nil
	if err == nil && (response.StatusCode != http.StatusOK || astray || !strings.Contains(page, says)) {
		_, content, _ := strings.Cut(page, "<main")
		err = fmt.Errorf("%s gave %s from %s, where %q was to be: %.600s", path, response.Status, response.Request.URL.Path, says, content)
	}
	return page, err
}

func (v *consoleVisitor) review(ctx context.Context, t tenant, origin string) error {
	form := url.Values{"csrf": {v.proof}, "version": {fmt.Sprint(1 + subjectVersions)}, "text": {t.at(origin, 0).String()}}
	_, err := v.load(ctx, "/console/tenants/"+t.Name+"/edit", form, "What this changes")
	return err
}

// exhaust follows a search to its end, as the page's script does. One of its pages must say a text.
func (v *consoleVisitor) exhaust(ctx context.Context, text, says string) error {
	said := false
	for path := searchFor(text); ; {
		page, err := v.load(ctx, path, nil, "")
		said = said || strings.Contains(page, says)
		more := moreLink.FindStringSubmatch(page)
		switch {
		case err != nil || more == nil && said:
			return err
		case more == nil:
			return fmt.Errorf("no page of the search for %q has %q", text, says)
		}
		path = html.UnescapeString(more[1])
	}
}

// browse times pages in Chromium, by its own clock, if it is installed.
func (r *consoleRun) browse(ctx context.Context, pages []consolePage) error {
	program, err := exec.LookPath("chromium")
	if err != nil {
		progress("there is no chromium, so its column stays empty")
		return nil //nolint:nilerr // The browser is optional.
	}
	allocator, release := chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WindowSize(1280, 800))...)
	defer release()
	tab, closeTab := chromedp.NewContext(allocator)
	defer closeTab()

	base := "http://" + r.c.Admin
	if _, err := chromedp.Run(tab, chromedp.Navigate(base+"/console/sign-in")); err != nil {
		return err
	}
	signIn := fmt.Sprintf(`fetch(location.href, {method: 'POST', body: new URLSearchParams({token: %q})}).then((answer) => answer.ok)`, r.c.token)
	if ok, err := chromedp.Run(tab, chromedp.Evaluate[bool](signIn, chromedp.EvalAwaitPromise)); !ok {
		return errors.Join(err, errors.New("the browser could not sign in"))
	}
	for _, p := range pages {
		times := make([]float64, r.Loads)
		for i := range times {
			if times[i], err = loadEvent(tab, base+p.path); err != nil {
				return fmt.Errorf("%s, in Chromium: %w", p.title, err)
			}
		}
		r.results.record(row{p.title, pageTarget}, browserColumn, spread(times))
	}
	return nil
}

// loadEvent opens a page, and returns the seconds from the start of that to its load event.
func loadEvent(tab context.Context, address string) (float64, error) {
	if _, err := chromedp.Run(tab, chromedp.Navigate(address)); err != nil {
		return 0, err
	}
	return chromedp.Run(tab, chromedp.Evaluate[float64](`{
		const [load] = performance.getEntriesByType('navigation');
		if (load.responseStatus !== 200 || load.redirectCount || !load.loadEventStart) throw new Error('the page has not loaded');
		load.loadEventStart / 1000
	}`))
}
