package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// shotsVariable names a folder in which tabs save screenshots.
const shotsVariable = "BULKHEAD_SCREENSHOTS"

// consoleBrowser is one Chromium for all tests of the console. It can reach loopback alone.
var consoleBrowser struct {
	sync.Once
	ctx  context.Context
	err  error
	stop func()
}

func sharedBrowser(t *testing.T) context.Context {
	options := browserOptions(t, "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	b := &consoleBrowser
	b.Do(func() {
		// These would start a process for each page, or draw a window's own controls, which nobody sees.
		const costly = "BackForwardCache,RenderDocument,SpareRendererForSitePerProcess,WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI,InitialWebUI"
		options = append(options, chromedp.Flag("disable-features", costly), chromedp.Flag("hide-scrollbars", true))
		allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
		ctx, cancel := chromedp.NewContext(allocator)
		b.ctx, b.stop = ctx, func() { cancel(); release() }
		b.err = chromedp.Do(ctx)
	})
	testkit.Check(t, b.err)
	return b.ctx
}

// tab is a window on an edge's console, with cookies of its own. Its test fails on
// any error in the browser's log, such as a breach of the content security policy,
// and on any request to another address.
type tab struct {
	t    *testing.T
	ctx  context.Context
	base string

	mu                 sync.Mutex
	complaints, excuse []string
}

// openConsole returns a tab that has signed in with token, unless that is empty.
func openConsole(t *testing.T, e *edge, token string) *tab {
	t.Helper()
	ctx, cancel := chromedp.NewContext(sharedBrowser(t), chromedp.WithNewBrowserContext())
	b := &tab{t: t, ctx: ctx, base: "http://" + e.Admin}
	var readers sync.WaitGroup
	t.Cleanup(func() {
		cancel()
		readers.Wait()
		b.report()
	})
	testkit.Check(t, chromedp.Do(ctx))
	messages, requests := chromedp.Console(ctx), chromedp.Events(ctx, network.RequestWillBeSent)
	readers.Go(func() {
		for m, err := range messages {
			if err == nil && (m.Type == chromedp.ConsoleError || m.IsException()) {
				b.complain(m.String() + " at " + m.URL)
			}
		}
	})
	readers.Go(func() {
		for sent, err := range requests {
			if err == nil && !strings.HasPrefix(sent.Request.URL, b.base+"/") && !strings.HasPrefix(sent.Request.URL, "data:") {
				b.complain("a request to " + sent.Request.URL)
			}
		}
	})
	b.resize(1280, 800)
	if token != "" {
		b.open("/console/sign-in")
		b.fill("[name=token]", token)
		b.submit("button.primary")
	}
	return b
}

func (b *tab) complain(text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.complaints = append(b.complaints, text)
}

// allow excuses the complaints that hold text, such as "status of 422".
func (b *tab) allow(text string) { b.excuse = append(b.excuse, text) }

func (b *tab) report() {
next:
	for _, complaint := range b.complaints {
		for _, excuse := range b.excuse {
			if strings.Contains(complaint, excuse) {
				continue next
			}
		}
		b.t.Errorf("in the browser: %s", complaint)
	}
}

// inTab runs an action, and gives up on one that waits for too long.
func inTab[T any](b *tab, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, 3*testkit.Patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	testkit.Check(b.t, err)
	return result
}

func (b *tab) open(path string) { b.t.Helper(); inTab(b, chromedp.Navigate(b.base+path)) }

func (b *tab) resize(width, height int64) { inTab(b, chromedp.EmulateViewport(width, height)) }

// press types keys, such as "/" or kb.Tab, at whatever has the focus.
func (b *tab) press(keys string) { b.t.Helper(); inTab(b, chromedp.KeyEvent(keys)) }

// click waits until a pointer could reach an element, and presses it. That is one step in the
// page, since a live update could move the element away from a pointer that is on its way.
func (b *tab) click(selector string) {
	b.t.Helper()
	script := fmt.Sprintf(`(() => {
		const e = document.querySelector(%q);
		if (!e?.checkVisibility() || e.disabled) return false;
		e.scrollIntoView({block: 'center', inline: 'center'});
		const [box] = e.getClientRects();
		if (!e.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2))) return false;
		e.focus();
		e.click();
		return true;
	})()`, selector)
	testkit.Eventually(b.t, selector+" can be pressed", func() bool { return b.eval(script) == "true" })
}

// eval returns the value of a script, as text.
func (b *tab) eval(script string) string {
	b.t.Helper()
	return fmt.Sprint(inTab(b, chromedp.Evaluate[any](script, chromedp.EvalAwaitPromise)))
}

// fill replaces a field's value.
func (b *tab) fill(selector, value string) {
	b.t.Helper()
	b.eval(fmt.Sprintf(`{ const e = document.querySelector(%q); e.value = %q; e.dispatchEvent(new Event('input', {bubbles: true})) }`, selector, value))
}

// submit clicks something, and waits for the page that follows.
func (b *tab) submit(selector string) {
	b.t.Helper()
	b.eval(`window.left = true`)
	b.click(selector)
	b.until(`!window.left && document.readyState === 'complete'`)
}

// until waits for a condition in JavaScript, through any change of page. The page itself
// looks again for a while, which costs far less than to be asked each time.
func (b *tab) until(condition string) {
	b.t.Helper()
	script := `(async () => {
		for (let looks = 0; looks < 20; looks++) {
			if (` + condition + `) return true;
			await new Promise((wake) => setTimeout(wake, 40));
		}
		return false;
	})()`
	testkit.Eventually(b.t, condition, func() bool {
		ctx, cancel := context.WithTimeout(b.ctx, testkit.Patience)
		defer cancel()
		met, _ := chromedp.Run(ctx, chromedp.Evaluate[bool](script, chromedp.EvalAwaitPromise))
		return met
	})
}

// text returns what an element shows.
func (b *tab) text(selector string) string {
	b.t.Helper()
	return b.eval(fmt.Sprintf(`document.querySelector(%q)?.innerText ?? ''`, selector))
}

// awaitText waits until an element shows some text.
func (b *tab) awaitText(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`document.querySelector(%q)?.innerText.includes(%q)`, selector, text))
}

func (b *tab) prefer(scheme string) {
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	testkit.Check(b.t, err)
}

// shot checks that the page fits a phone. Where shotsVariable is set, it saves the
// page as NAME.png, NAME-dark.png and NAME-phone.png.
func (b *tab) shot(name string) {
	b.t.Helper()
	if folder := os.Getenv(shotsVariable); folder != "" {
		testkit.Check(b.t, os.MkdirAll(folder, 0o750))
		save := func(suffix string) {
			testkit.Check(b.t, os.WriteFile(filepath.Join(folder, name+suffix+".png"), inTab(b, chromedp.FullScreenshot(100)), 0o600))
		}
		b.prefer("dark")
		save("-dark")
		b.prefer("light")
		save("")
		b.resize(390, 800)
		save("-phone")
	}
	b.fitsAPhone(name)
}

func (b *tab) fitsAPhone(name string) {
	b.t.Helper()
	b.resize(390, 800)
	if width := b.eval(`document.documentElement.scrollWidth`); width != "390" {
		b.t.Errorf("%s is %s pixels wide on a phone of 390", name, width)
	}
	b.resize(1280, 800)
}
