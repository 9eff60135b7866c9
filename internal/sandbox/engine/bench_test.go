package engine

import (
	"fmt"
	"strings"
	"testing"

	qjs "modernc.org/libquickjs"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

const light = `function handler(e) { e.request.headers["x-country"] = e.context.country_code; return e }`

// measure also reports processor time, which a busy machine changes less.
func measure(b *testing.B, work func()) {
	b.ReportAllocs()
	before := processorTime()
	for b.Loop() {
		work()
	}
	b.ReportMetric(float64(processorTime()-before)/float64(b.N), "cpu-ns/op")
}

func BenchmarkFreshState(b *testing.B) {
	e := newEngine(b)
	b.Run("restore", func(b *testing.B) { measure(b, func() { e.restore(e.bare) }) })
	b.Run("new runtime", func(b *testing.B) {
		measure(b, func() {
			runtime := qjs.XJS_NewRuntime(e.tls)
			qjs.XJS_FreeContext(e.tls, qjs.XJS_NewContext(e.tls, runtime))
			qjs.XJS_FreeRuntime(e.tls, runtime)
		})
	})
}

func BenchmarkRun(b *testing.B) {
	crowded, rules := request(), ""
	for i := range 19 {
		crowded.Headers = append(crowded.Headers, pairs(fmt.Sprint("x-header-", i), strings.Repeat("value ", 6))...)
	}
	for i := range 16 {
		rules += fmt.Sprintf(`rules.push(function (h) { const v = h["x-header-%d"]; return v !== undefined && v.toLowerCase().startsWith("value") ? %[1]d : 0 });`, i)
	}
	for _, c := range []struct {
		name, source string
		event        *sandbox.Event
	}{
		{"light", light, request()},
		{"2 KB and 20 headers", "const rules = [];" + rules + handling(`e.response.headers.score = rules.reduce((n, r) => n + r(e.request.headers), 0)`), crowded},
		{"library", handling(`console.log(new URL(e.request.uri, "https://a.test").href, crypto.createHash("sha256").update("a").digest("hex"))`), request()},
	} {
		b.Run(c.name, func(b *testing.B) {
			e := newEngine(b)
			bodyOf(b, e.try(c.source, c.event, ample))
			measure(b, func() {
				e.start(0, c.event, ample)
				e.Tidy()
			})
			b.ReportMetric(float64(e.heap.top), "snapshot-B")
		})
		b.Run(c.name+" from cold", func(b *testing.B) {
			measure(b, func() {
				e, err := New()
				if err != nil {
					b.Fatal(err)
				}
				bodyOf(b, e.try(c.source, c.event, ample))
				e.Close()
			})
		})
	}
}
