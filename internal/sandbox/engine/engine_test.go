package engine

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// ample is more time than any script here needs, unless it never ends.
const ample = 20 * time.Second

func newEngine(t testing.TB) *Engine {
	t.Helper()
	e, err := New()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.Close)
	return e
}

func pairs(texts ...string) (list []sandbox.Pair) {
	for i := 0; i < len(texts); i += 2 {
		list = append(list, sandbox.Pair{Name: texts[i], Value: texts[i+1]})
	}
	return list
}

func request() *sandbox.Event {
	return &sandbox.Event{
		Method: "GET", URI: "/a", Query: "b=c", Headers: pairs("host", "shop.test"), Origin: sandbox.NoOrigin,
		Origins: []sandbox.Origin{{ID: 0, Weight: 50, Priority: 1, Name: "west"}}, Context: pairs("country_code", "NZ"),
	}
}

func (e *Engine) put(slot int, source string) *sandbox.Failure {
	return e.Do(&sandbox.Order{Verb: sandbox.Compile, Slot: slot, Script: &sandbox.Script{Name: "a.js", Source: source}}).Failure
}

func (e *Engine) start(slot int, event *sandbox.Event, timeout time.Duration) *sandbox.Result {
	return e.Do(&sandbox.Order{Verb: sandbox.Run, Slot: slot, Event: event, Timeout: timeout})
}

// try compiles a script and runs it.
func (e *Engine) try(source string, event *sandbox.Event, timeout time.Duration) *sandbox.Result {
	if failure := e.put(0, source); failure != nil {
		return &sandbox.Result{Failure: failure}
	}
	return e.start(0, event, timeout)
}

func handling(body string) string { return "function handler(e) { " + body + "; return e }" }

func bodyOf(t testing.TB, result *sandbox.Result) string {
	t.Helper()
	if result.Failure != nil {
		t.Fatalf("%v: %v", result.Failure.Cause, result.Failure)
	}
	return result.Event.Body
}

func wantFailure(t *testing.T, source string, result *sandbox.Result, cause sandbox.Cause, words string) {
	t.Helper()
	if f := result.Failure; f == nil || f.Cause != cause || !strings.Contains(f.Message, words) || result.Event != nil {
		t.Errorf("%.100s: got %#v, want %v with %q", source, f, cause, words)
	}
}

func TestHandlerIsGivenFrontDoorsEvent(t *testing.T) {
	event := request()
	event.Hook, event.Status, event.Cookies = sandbox.ResponseHook, 404, []string{"a=1"}
	event.ResponseHeaders = pairs("__proto__", "é", "constructor", "😀")
	got := bodyOf(t, newEngine(t).try(handling(`e.response.body = JSON.stringify(e)`), event, ample))
	want := `{"request":{"method":"GET","uri":"/a","query_string":"b=c","headers":{"host":"shop.test"},"body":""},` +
		`"response":{"response_code":404,"headers":{"__proto__":"é","constructor":"😀"},"set_cookie_headers":["a=1"],"body":""},` +
		`"origin_data":[{"id":0,"name":"west","weight":50,"priority":1,"is_healthy":true}],"origin":{"id":-1},` +
		`"hook_point":3,"context":{"country_code":"NZ"}}`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestChangesComeBack(t *testing.T) {
	e := newEngine(t)
	for body, change := range map[string]func(*sandbox.Event){
		`e.request.body = "ignored"; e.context.x = 1`:     func(*sandbox.Event) {},
		`e = JSON.parse(JSON.stringify(e))`:               func(*sandbox.Event) {},
		`e = new Proxy(e, {})`:                            func(*sandbox.Event) {},
		`e.request.uri += "/b"; e.request.method = "PUT"`: func(w *sandbox.Event) { w.URI, w.Method = "/a/b", "PUT" },
		`delete e.request.query_string`:                   func(w *sandbox.Event) { w.Query = "" },
		`delete e.request.headers.host`:                   func(w *sandbox.Event) { w.Headers = nil },
		`e.request.headers = {a: null, b: undefined, C: 1.5, d: true, e: ["x", 2], 7: 8n}`: func(w *sandbox.Event) {
			w.Headers = pairs("7", "8", "C", "1.5", "d", "true", "e", "x", "e", "2")
		},
		`e.response = {response_code: 806 / 2}`:                  func(w *sandbox.Event) { w.Status = 403 },
		`e.response.set_cookie_headers.push("a=1", "b=2")`:       func(w *sandbox.Event) { w.Cookies = []string{"a=1", "b=2"} },
		`e.origin = e.origin_data[0]`:                            func(w *sandbox.Event) { w.Origin = 0 },
		`e.response.body = "a\0\ud800\ud800é"`:                   func(w *sandbox.Event) { w.Body, w.HasBody = "a\x00\uFFFD\uFFFDé", true },
		`e.response.body = new Uint8Array(0)`:                    func(w *sandbox.Event) { w.HasBody = true },
		`e.response.body = Uint8Array.of(1, 255, 3).subarray(1)`: func(w *sandbox.Event) { w.Body, w.HasBody = "\xff\x03", true },
		`const b = new ArrayBuffer(1, {maxByteLength: 4}); e.response.body = new Uint8Array(b); b.resize(3)`: func(w *sandbox.Event) {
			w.Body, w.HasBody = "\x00\x00\x00", true
		},
		`(e.response.body = new Uint8Array(9)).buffer.transfer()`: func(w *sandbox.Event) { w.HasBody = true },
	} {
		want := request()
		want.Origins, want.Context = nil, nil
		change(want)
		if got := e.try(handling(body), request(), ample); !reflect.DeepEqual(got.Event, want) {
			t.Errorf("%s:\ngot  %+v, %v\nwant %+v", body, got.Event, got.Failure, want)
		}
	}
}

func TestWaysToWriteAHandler(t *testing.T) {
	e := newEngine(t)
	const body = `{ e.response.body = "ran"; return e }`
	for _, source := range []string{
		"function handler(e) " + body,
		"'use strict'; var handler = function (e) " + body,
		"let handler = e => " + body,
		"const handler = async e => " + body,
		"globalThis.handler = (e => " + body + ").bind(null)",
		"\uFEFF#!/usr/bin/env node\r\nfunction handler(e)\r\n" + body + "\r\n",
		"function handler(e) " + body + "\nif (typeof module !== 'undefined') module.exports = {handler}",
		"async function handler(e) { await null; e.response.body = await Promise.resolve('ran'); return e }",
		"const early = Promise.reject('ran'); async function handler(e) { try { await early } catch (word) { e.response.body = word } return e }",
		"async function handler(e) { await Promise.allSettled([Promise.reject(1)]); await Promise.any([Promise.reject(2), 3]); " + body + " }",
		"async function handler(e) { try { for await (const _ of [Promise.reject(1)]); } catch {} " + body + " }",
		"async function* all() { throw 1 } async function handler(e) { try { for await (const _ of all()); } catch {} " + body + " }",
		"let word; Promise.resolve('ran').then(w => word = w); function handler(e) { e.response.body = word; return e }",
	} {
		if got := bodyOf(t, e.try(source, request(), ample)); got != "ran" {
			t.Errorf("%s: got %q", source, got)
		}
	}
}

func TestVetRunsOnlyTheTopLevel(t *testing.T) {
	e := newEngine(t)
	vet := &sandbox.Order{Verb: sandbox.Vet, Timeout: ample}
	if failure := e.put(0, `console.log("top"); function handler() { throw 1 }`); failure != nil {
		t.Fatal(failure)
	}
	if got := e.Do(vet); got.Failure != nil || got.Event != nil || len(got.Logs) != 1 || got.Logs[0].Text != "top" {
		t.Errorf("got %+v", got)
	}
	if e.put(0, "(") == nil {
		t.Fatal("a bracket compiled")
	}
	wantFailure(t, "a slot whose script did not compile", e.Do(vet), sandbox.NoHandler, "slot 0")
}
