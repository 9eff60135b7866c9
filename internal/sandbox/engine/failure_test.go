package engine

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

func TestFailuresSayWhatAndWhere(t *testing.T) {
	e := newEngine(t)
	for _, c := range []struct {
		source       string
		cause        sandbox.Cause
		words        string
		line, column int
	}{
		{"let a;\n  let b = ;", sandbox.Syntax, "unexpected token", 2, 11},
		{"\uFEFFlet a;\r\n  let b = ;\r\n", sandbox.Syntax, "unexpected token", 2, 11},
		{"\nexport default {}", sandbox.Syntax, "export is not supported", 2, 1},
		{"import a from 'a'", sandbox.Syntax, "import is not supported", 1, 8},
		{"function handler(e) {\n  return await e\n}", sandbox.Syntax, "async function", 2, 16},
		{"", sandbox.NoHandler, "declare function handler(event)", 0, 0},
		{"const handler = {}", sandbox.NoHandler, "handler is an object", 0, 0},
		{"\nmodule.exports = {}", sandbox.Threw, "no modules", 2, 1},
		{"function handler(e) {\n  e.a.b\n}", sandbox.Threw, "TypeError: cannot read property 'b' of undefined", 2, 6},
		{"async function handler() {\n  await 0\n  throw new RangeError('é')\n}", sandbox.Threw, "RangeError: é", 3, 23},
		{"function handler() {\n  new URL('::')\n}", sandbox.Threw, "TypeError", 2, 10},
		{"\nJSON.parse('\\n\\n\\n{')", sandbox.Threw, "SyntaxError", 2, 11},
		{"async function check() {\n  throw Error('no')\n}\nconst handler = e => (check(), e)", sandbox.Threw, "Error: no (in a promise that nothing awaits", 2, 14},
		{"Promise.reject(7); const handler = async e => e", sandbox.Threw, "threw 7 (in a promise", 0, 0},
		{"setTimeout(() => {})", sandbox.Threw, "'setTimeout' is not defined: an action has no timers", 1, 1},
		{"const handler = e => import('a')", sandbox.Threw, "no modules", 0, 0},
		{"throw {code: 7}", sandbox.Threw, `threw {"code":7}`, 0, 0},
		{"throw undefined", sandbox.Threw, "threw undefined", 0, 0},
		{"throw Symbol()", sandbox.Threw, "threw a symbol", 0, 0},
		{"throw Object.assign(Error(), {toString() { throw 1 }, stack: 'at a.js:9999999999:1'})", sandbox.Threw, "no text", 0, 0},
		{"Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)", sandbox.Threw, "cannot block", 1, 13},
	} {
		result := e.try(c.source, request(), ample)
		wantFailure(t, c.source, result, c.cause, c.words)
		if f := result.Failure; f != nil && (f.Line != c.line || f.Column != c.column) {
			t.Errorf("%s: at %d:%d, want %d:%d", c.source, f.Line, f.Column, c.line, c.column)
		}
	}
}

func TestNonsenseIsABadResult(t *testing.T) {
	e := newEngine(t)
	for body, words := range map[string]string{
		`return`:                                     "returned undefined: end it with `return event`",
		`return e.request`:                           "lacks the event's request or response",
		`return new Promise(() => {})`:               "never settles",
		`delete e.request.uri`:                       "event.request.uri is undefined",
		`e.response.response_code = "403"`:           "response_code is a string: it must be a number",
		`e.response.response_code = NaN`:             "response_code is NaN",
		`e.origin.id = 2 ** 40`:                      "origin.id is 1099511627776",
		`e.origin = 1`:                               "event.origin is a number",
		`e.request.headers = new Map`:                "request.headers is a Map",
		`e.response.headers.a = {}`:                  `response.headers["a"] is an object`,
		`e.response.headers.a = [Symbol()]`:          `response.headers["a"] is a symbol`,
		`e.response.headers.a = Array(4e9)`:          "more than 1024 entries",
		`e.request.headers.a = Array(1024).fill(1)`:  "more than 1024 entries",
		`e.response.set_cookie_headers = "a=1"`:      "an array of strings",
		`e.response.set_cookie_headers = [1]`:        "set_cookie_headers[0] is a number",
		`e.response.body = {}`:                       "a string or a Uint8Array",
		`e.response.body = new Uint8Array(2**18+1)`:  "larger than 256 KiB",
		`e.response.body = "é".repeat(2**17+1)`:      "larger than 256 KiB",
		`e.request.headers["a".repeat(2**19)] = "b"`: "larger than 512 KiB",
	} {
		wantFailure(t, body, e.try(handling(body), request(), ample), sandbox.BadResult, words)
	}
}

func TestLargestResultsCanBeRead(t *testing.T) {
	e := newEngine(t)
	bodyOf(t, e.try(handling(`e.response.body = new Uint8Array(2**18); e.request.uri = "a".repeat(e.response.response_code)`), request(), ample))
	passed := 0
	for spare := 0; spare < 128; spare += 4 {
		event := request()
		event.Status = sandbox.MaxEvent - sandbox.MaxBody - spare
		result, err := sandbox.NewReader(bytes.NewReader(e.start(0, event, ample).Append(nil))).Result()
		if err != nil {
			t.Fatalf("with %d bytes to spare: %v", spare, err)
		} else if result.Event != nil {
			passed++
		}
	}
	if passed == 0 {
		t.Error("no event near the limit passed")
	}
}

// wantStopped also checks that the engine works afterwards.
func wantStopped(t *testing.T, timeout time.Duration, cause sandbox.Cause, sources ...string) {
	t.Helper()
	e := newEngine(t)
	for _, source := range sources {
		wantFailure(t, source, e.try(source, request(), timeout), cause, "")
		e.Tidy()
		if got := bodyOf(t, e.try(handling(`e.response.body = "fine"`), request(), ample)); got != "fine" {
			t.Errorf("after %.100s: got %q", source, got)
		}
	}
}

func TestTimeRunsOut(t *testing.T) {
	wantStopped(t, 2*time.Millisecond, sandbox.TimedOut,
		`for (;;);`,
		`for (;;) try { for (;;); } catch {} finally { continue }`,
		`for (;;) new Promise(() => { for (;;); })`,
		`new Promise(() => { for (;;); }); function handler(e) { return e }`,
		`async function handler() { for (;;) await 0 }`,
		`/(a*)*b/.test("a".repeat(99))`,
		`for (const text = "a".repeat(1e5); ;) text.indexOf("b")`,
		`Array.from({length: 4e9})`,
		`for (const bytes = new Uint8Array(1 << 18); ;) crypto.createHash("sha256").update(bytes).digest()`,
		`function handler() { return {get request() { for (;;); }} }`,
		`throw {toJSON() { for (;;); }}`,
	)
}

func TestStoppedScriptIsNotTakenApart(t *testing.T) {
	e := newEngine(t)
	source := `function handler() { const all = [new ArrayBuffer(1 << 20)]; console.log(); for (;;); }`
	result := e.try(source, request(), 20*time.Millisecond)
	wantFailure(t, source, result, sandbox.TimedOut, "")
	if len(result.Logs) > 0 && e.heap.held < 1<<20 {
		t.Errorf("only %d bytes are still held", e.heap.held)
	}
}

func TestRunThatEndsLateHasTimedOut(t *testing.T) {
	e := newEngine(t)
	// One built-in that neither polls nor allocates is the last thing that this handler does.
	source := `const list = Array(3e5); function handler(e) { list.includes(1); return e }`
	wantFailure(t, source, e.try(source, request(), 100*time.Microsecond), sandbox.TimedOut, "100µs")
}

func TestWaitingIsNotProcessorTime(t *testing.T) {
	w := startWatch(time.Minute)
	w.began, w.due = w.began-time.Hour, w.due-time.Hour
	if w.look() || w.spent() > time.Minute {
		t.Errorf("an hour without the processor counted: %+v", w)
	}
}

func TestMemoryRunsOut(t *testing.T) {
	wantStopped(t, ample, sandbox.OutOfMemory,
		`for (const all = []; ;) all.push(new ArrayBuffer(1 << 22))`,
		`for (let text = "a"; ;) text += text`,
		`try { new ArrayBuffer(32 << 20) } catch {}; function handler(e) { return e }`,
		`new SharedArrayBuffer(2e9)`,
	)
}

func TestMemoryThatWasLetGoServesAgain(t *testing.T) {
	bodyOf(t, newEngine(t).try(handling(`
		let all = Array.from({length: 3000}, () => new ArrayBuffer(8000)), pin = new ArrayBuffer(9000);
		all = null;
		new ArrayBuffer(22 << 20);
		for (let i = 0; i < 200; i++) { const cycle = {bytes: new ArrayBuffer(1 << 18)}; cycle.self = cycle }`), request(), ample))
}

func TestStackRunsOut(t *testing.T) {
	wantStopped(t, ample, sandbox.OutOfStack,
		`function handler() { handler() }`,
		`async function handler() { await handler() }`,
		`function* all() { yield* all() } all().next()`,
		`({get a() { return this.a }}).a`,
		`const list = []; list[0] = list; list.flat(Infinity)`,
		`JSON.parse("[".repeat(1e4))`,
		`let list = []; for (let i = 0; i < 4e3; i++) list = [list]; JSON.stringify(list)`,
		`RegExp("(?:".repeat(1e4))`,
		`RegExp("[".repeat(1e4), "v")`,
		strings.Repeat("(", 1e4),
	)
}

func TestOrdinaryRecursionFits(t *testing.T) {
	source := "const depth = n => n && 1 + depth(n - 1);" + handling(`e.response.body = "" + depth(1400)`)
	if got := bodyOf(t, newEngine(t).try(source, request(), ample)); got != "1400" {
		t.Errorf("got %q", got)
	}
}
