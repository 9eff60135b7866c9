package guest

import (
	"bytes"
	"errors"
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/sandboxtest"
)

// process is a real, confined sandbox.
type process struct {
	*exec.Cmd
	t         testing.TB
	orders    io.WriteCloser
	results   *sandbox.Reader
	lastWords bytes.Buffer
}

func startProcess(t testing.TB) *process {
	t.Helper()
	p := &process{Cmd: exec.CommandContext(t.Context(), sandboxtest.Program(t), sandbox.Arguments...), t: t}
	p.Env, p.Stderr = []string{}, &p.lastWords
	orders, err1 := p.StdinPipe()
	results, err2 := p.StdoutPipe()
	if err := errors.Join(err1, err2, p.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Wait() })
	p.orders, p.results = orders, sandbox.NewReader(results)
	if _, err := p.results.Hello(); err != nil {
		t.Fatal(err, p.Wait(), &p.lastWords)
	}
	return p
}

func (p *process) do(order *sandbox.Order) *sandbox.Result {
	_, err := p.orders.Write(order.Append(nil))
	result, unread := p.results.Result()
	if err = errors.Join(err, unread); err != nil {
		p.t.Fatal(err, p.Wait(), sandbox.Cut(p.lastWords.String(), 1000))
	}
	return result
}

func compile(slot int, body string) *sandbox.Order {
	return &sandbox.Order{Verb: sandbox.Compile, Slot: slot, Script: &sandbox.Script{Name: "a.js", Source: "function handler(e) {" + body + "; return e }"}}
}

func run(slot int, timeout time.Duration) *sandbox.Order {
	return &sandbox.Order{Verb: sandbox.Run, Slot: slot, Timeout: timeout, Event: &sandbox.Event{Method: "GET", URI: "/"}}
}

func TestConfinedProcessOutlivesEveryLimit(t *testing.T) {
	p := startProcess(t)
	p.do(&sandbox.Order{Verb: sandbox.SetData, Data: &sandbox.Data{KV: []sandbox.Pair{{Name: "word", Value: "kia ora"}}}})
	p.do(compile(0, `e.response.body = [kv.get("word"), new Date(0).getHours(), Date.now() > 0, crypto.randomUUID().length].join()`))
	for body, want := range map[string]sandbox.Cause{
		`for (;;);`:  sandbox.TimedOut,
		`handler(e)`: sandbox.OutOfStack,
		`for (const all = []; ;) all.push(new Uint8Array(1 << 20))`: sandbox.OutOfMemory,
		`handler(` + strings.Repeat("0,", 20_000) + `)`:             sandbox.OutOfStack,
	} {
		timeout := sandbox.MaxTimeout
		if want == sandbox.TimedOut {
			timeout = sandbox.DefaultTimeout
		}
		p.do(compile(1, body))
		// Where the processor is very slow, time runs out first.
		if got := p.do(run(1, timeout)); got.Failure == nil || got.Failure.Cause != want && got.Spent < timeout {
			t.Errorf("%.60s: got %+v, want %v", body, got.Failure, want)
		}
		if got := p.do(run(0, sandbox.MaxTimeout)); got.Event == nil || got.Event.Body != "kia ora,0,true,36" {
			t.Fatalf("after %.60s: got %+v, %v", body, got.Event, got.Failure)
		}
	}
	if err := errors.Join(p.orders.Close(), p.Wait()); err != nil {
		t.Errorf("at the end of its input: %v, %s", err, &p.lastWords)
	}
}

func TestMalformedOrderEndsTheProcess(t *testing.T) {
	p := startProcess(t)
	if _, err := p.orders.Write([]byte{1, 0, 0, 0, 99}); err != nil {
		t.Fatal(err)
	}
	if err := p.Wait(); err == nil || !strings.Contains(p.lastWords.String(), sandbox.ErrProtocol.Error()) {
		t.Errorf("got %v, %q", err, &p.lastWords)
	}
}

func FuzzOrders(f *testing.F) {
	for _, body := range []string{`e.request.headers.a = [1, kv.get("a")]`, `console.log(e); throw e`, `e.response.body = btoa(e.request.uri)`} {
		stream := (&sandbox.Order{Verb: sandbox.SetData, Data: &sandbox.Data{KV: []sandbox.Pair{{Name: "a", Value: "b"}}}}).Append(nil)
		stream = (&sandbox.Order{Verb: sandbox.Vet, Timeout: time.Millisecond}).Append(compile(0, body).Append(stream))
		f.Add(run(0, time.Millisecond).Append(stream))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		var out bytes.Buffer
		_ = serve(&sandbox.Hello{}, bytes.NewReader(stream), &out)
		orders, results := sandbox.NewReader(bytes.NewReader(stream)), sandbox.NewReader(&out)
		if _, err := results.Hello(); err != nil {
			t.Fatal(err)
		}
		for order, err := orders.Order(); err == nil; order, err = orders.Order() {
			result, err := results.Result()
			if err != nil {
				t.Fatalf("%+v has no result: %v", order, err)
			}
			if failure := result.Failure; failure != nil && failure.Cause > sandbox.OutOfStack ||
				(result.Event != nil) != (order.Verb == sandbox.Run && failure == nil) {
				t.Fatalf("%+v has the result %+v", order, result)
			}
		}
		if _, err := results.Result(); !errors.Is(err, io.EOF) {
			t.Fatalf("after the last result: %v", err)
		}
	})
}
