package engine

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// probe describes all that the pollutions touch, and then runs those that it is sent.
const probe = `
let runs = 0;
function handler(e) {
	const names = o => Object.getOwnPropertyNames(o).join() + Object.isExtensible(o);
	const seen = JSON.stringify([
		++runs, e, [globalThis, Object.prototype, Array.prototype, Math, console, URL.prototype, handler].map(names),
		[3, 1].map(String), new URL("https://a.test/b").pathname, globalThis["bt" + "oa"]("a"), typeof leaked,
	].map(each => each === e ? {...e, context: 0} : each));
	(0, eval)(e.context.pollution.replaceAll("EVENT", (globalThis.event = e, "event")));
	e.response.body = seen;
	return e;
}`

var pollutions = []string{
	`Object.prototype.polluted = 1`,
	`Object.defineProperty(Object.prototype, "host", {set() {}, get() { return "forged" }})`,
	`Array.prototype.map = () => "forged"`,
	`JSON.stringify = () => "forged"`,
	`var leaked = EVENT`,
	`runs += 5`,
	`handler.count = 1; handler = null`,
	`delete globalThis.URL`,
	`URL.prototype.extra = console.extra = Math.extra = 1`,
	`globalThis["bt" + "oa"] = () => "forged"`,
	`Object.freeze(globalThis); Object.freeze(Object.prototype)`,
	`EVENT.request.headers.extra = "1"; EVENT.origin_data.push(1); EVENT.extra = 1`,
	`Promise.resolve().then(() => { globalThis.late = 1 })`,
	`console.log("logged")`,
	`globalThis.large = new Uint8Array(2 << 20).fill(7)`,
	`throw Error()`,
	`Promise.reject(Error())`,
	`new ArrayBuffer(1e9)`,
	`Promise.resolve().then(() => { globalThis.late = 1 }); for (;;);`,
}

func polluting(pollution string) *sandbox.Event {
	event := request()
	event.Context = pairs("pollution", pollution)
	return event
}

func TestNothingReachesTheNextRun(t *testing.T) {
	e := newEngine(t)
	want := bodyOf(t, e.try(probe, polluting(""), ample))
	if failure := e.put(1, probe); failure != nil {
		t.Fatal(failure)
	}
	rapid.Check(t, func(t *rapid.T) {
		source, timeout := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pollutions), 1, 4).Draw(t, "pollutions"), ";"), ample
		if strings.Contains(source, "for (;;)") {
			timeout = 3 * time.Millisecond
		}
		e.start(rapid.IntRange(0, 1).Draw(t, "slot"), polluting(source), timeout)
		if rapid.Bool().Draw(t, "tidy") {
			e.Tidy()
		}
		if got := e.start(0, polluting(""), ample); got.Failure != nil || got.Event.Body != want || len(got.Logs) > 0 {
			t.Fatalf("got %+v, %v, %v\nwant %s", got.Event, got.Failure, got.Logs, want)
		}
	})
}

func TestNoByteOfARunStaysInTheHeap(t *testing.T) {
	e, event := newEngine(t), request()
	event.Headers = pairs("authorization", "a confidential word")
	bodyOf(t, e.try(handling(`globalThis.all = [1, 100, 1e4, 2e5].map(n => e.request.headers.authorization.repeat(n))`), event, ample))
	used := e.heap.memory[:e.heap.dirty]
	if !bytes.Contains(used[len(used)/2:], []byte("confidential")) {
		t.Fatal("the run did not fill the heap")
	}
	e.Tidy()
	if bytes.Contains(used, []byte("confidential")) || slices.Max(used[e.heap.top:]) != 0 {
		t.Error("bytes were left")
	}
}

func TestEveryRunHasItsOwnRandomNumbers(t *testing.T) {
	e := newEngine(t)
	first := bodyOf(t, e.try(handling(`e.response.body = "" + Math.random()`), request(), ample))
	if second := bodyOf(t, e.start(0, request(), ample)); second == first {
		t.Errorf("both got %s", first)
	}
}

func TestLibraryGlobalsAreOrdinary(t *testing.T) {
	e := newEngine(t)
	for _, source := range []string{
		`const URL = "YQ==", got = URL`,
		`var crypto = "YQ==", got = crypto`,
		`function atob() { return btoa("a") } const got = atob()`,
		`class TextEncoder { static a = "YQ==" } const got = TextEncoder.a`,
		`const got = globalThis["bt" + "oa"]("a")`,
		`const got = eval("bt" + "oa('a')")`,
		`globalThis["at" + "ob"] = "YQ=="; globalThis["bt" + "oa"]; const got = globalThis["at" + "ob"]`,
		`(0, eval)("function bt" + "oa() { return 'YQ==' }"); const got = eval("bt" + "oa()")`,
	} {
		if got := bodyOf(t, e.try(source+";"+handling(`e.response.body = got`), request(), ample)); got != "YQ==" {
			t.Errorf("%s: got %q", source, got)
		}
	}
}

func TestScriptsOutlastTheirSnapshots(t *testing.T) {
	e := newEngine(t)
	filler := "/*" + strings.Repeat(" ", sandbox.MaxSource/2) + "*/"
	for slot := range sandbox.Slots {
		if failure := e.put(slot, handling(fmt.Sprintf(`%s e.response.body = btoa.name + %d`, filler, slot))); failure != nil {
			t.Fatal(failure)
		}
	}
	if e.scripts[0].ready != nil {
		t.Error("every snapshot was kept")
	}
	for slot := range sandbox.Slots {
		if got, want := bodyOf(t, e.start(slot, request(), ample)), fmt.Sprint("btoa", slot); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		e.Tidy()
	}
}

func TestRunMayHaltAnywhere(t *testing.T) {
	e := newEngine(t)
	want := bodyOf(t, e.try(`async function handler(e) {
		const all = [];
		for (let n = 1; n < 1000; n *= 3) {
			const text = "é=1&".repeat(n), bytes = new TextEncoder().encode(text), query = new URLSearchParams(text);
			all.push(bytes, query, await Promise.reject(Error(text)).catch(String), /(.|\n)*$/u.exec(text), eval("[" + "1,".repeat(n) + "]"));
			e.request.headers["x" + n] = [globalThis["bt" + "oa"](text), JSON.stringify(all).length];
		}
		e.response.body = crypto.createHash("md5").update(JSON.stringify(e)).digest("hex");
		return e;
	}`, request(), ample))
	needed := e.heap.dirty - e.latest.ready.top
	for step := range uint32(24) {
		e.Tidy()
		e.heap.limit = e.heap.top + needed*step/25
		wantFailure(t, fmt.Sprint("step ", step), e.start(0, request(), ample), sandbox.OutOfMemory, "")
		e.start(0, request(), time.Duration(step)*200*time.Microsecond)
		if depth := e.tls.StackSlots(); depth != 0 {
			t.Fatalf("step %d left %d frames on the C stack", step, depth)
		}
	}
	if got := bodyOf(t, e.start(0, request(), ample)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
