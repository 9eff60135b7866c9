package pool

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/sandboxtest"
)

func TestRealScriptsRunAndAreStopped(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{Program: sandboxtest.Program(t)})
	const greet = `function handler(e) { e.request.uri = '/' + kv.get('greeting'); return e }`
	for _, c := range []struct {
		source string
		cause  sandbox.Cause
		ending Ending
	}{
		{greet, 0, Endings},
		{`function handler(e) {`, sandbox.Syntax, Endings},
		{`function handler(e) { throw new Error('no') }`, sandbox.Threw, Endings},
		{`function handler(e) { new Array(4e9).reverse(); return e }`, sandbox.TimedOut, Overran},
		{greet, 0, Endings},
	} {
		j := job("acme", c.source)
		if j.Data = (&sandbox.Data{KV: []sandbox.Pair{{Name: "greeting", Value: "hello"}}}); c.cause == sandbox.TimedOut {
			j.Timeout = sandbox.DefaultTimeout
		}
		j.DataDigest = j.Data.Digest()
		outcome := r.expect(j, c.cause)
		if c.cause == 0 && (outcome.Event.URI != "/hello" || outcome.Cost <= 0) {
			t.Errorf("the script made %q at a cost of %s", outcome.Event.URI, outcome.Cost)
		}
		if c.ending != Endings && r.endings(c.ending) != 1 {
			t.Errorf("%s: no sandbox ended as %s", c.source, c.ending)
		}
	}
	if len(r.Defences()) == 0 {
		t.Error("no defences were reported")
	}
}

func TestTheLargestDataReachesARealSandbox(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{Program: sandboxtest.Program(t)})
	j := job("acme", `function handler(e) { e.request.uri = '/' + kv.get('04999').length; return e }`)
	for i := range 5000 {
		j.Data.KV = append(j.Data.KV, sandbox.Pair{Name: fmt.Sprintf("%05d", i), Value: strings.Repeat("x", 1000)})
	}
	j.DataDigest = j.Data.Digest()
	if uri := r.expect(j, 0).Event.URI; uri != "/1000" {
		t.Errorf("the script made %q", uri)
	}
}

// BenchmarkRun also reports the caller's own processor time.
func BenchmarkRun(b *testing.B) {
	p := New(Options{Program: sandboxtest.Program(b)})
	defer p.Close()
	j := job("acme", `function handler(e) { e.request.headers['x-seen'] = '1'; return e }`)
	p.Run(j)
	before := ownTime()
	b.ReportAllocs()
	for b.Loop() {
		if outcome := p.Run(j); outcome.Failure != nil {
			b.Fatal(outcome.Failure)
		}
	}
	b.ReportMetric(float64(ownTime()-before)/float64(b.N), "caller-ns/op")
}
