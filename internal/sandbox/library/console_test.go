package library_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

func TestConsoleShowsValues(t *testing.T) {
	s := newScripts(t)
	column := regexp.MustCompile(`(test\.js:\d+):\d+`)
	for arguments, want := range map[string]string{
		``: ``,
		`"a", 1, -0, 2n, null, undefined, Symbol("s"), handler`:                      `a 1 -0 2n null undefined Symbol(s) [Function handler]`,
		`{a: [1, "b"], "c-d": {}, get g() { throw 1 }}`:                              `{ a: [ 1, 'b' ], 'c-d': {}, g: [Getter] }`,
		`[[[[[1]]]]], Object.create(null), new (class Cart {})`:                      `[ [ [ [ [Array] ] ] ] ] {} Cart {}`,
		`(x = {}, x.self = x, [x, x])`:                                               `[ { self: [Circular] }, { self: [Circular] } ]`,
		`new Map([["a", new Set([1])]]), Uint8Array.of(1)`:                           `Map { 'a' => Set [ 1 ] } Uint8Array [ 1 ]`,
		`new Date(0), new Date(NaN), /a/g`:                                           `1970-01-01T00:00:00.000Z Invalid Date /a/g`,
		`new URL("http://a"), new URLSearchParams("b=c")`:                            `URL 'http://a/' URLSearchParams { 'b' => 'c' }`,
		`new RangeError("far", {cause: "why"})`:                                      `RangeError: far at handler (test.js:2), caused by 'why'`,
		`new Proxy({}, {ownKeys() { throw 1 }})`:                                     `[Unreadable]`,
		`"%s %d %i %f %o %j%c 5%%", "a", "1.5", 2.5, "3x", "b", {c: 1}, "red", 4`:    `a 1.5 2 3 'b' {"c":1} 5% 4`,
		`"%s and %s, %z", "%s"`:                                                      `%s and %s, %z`,
		`"%s %s %s %s", new URL("http://a"), {b: 1}, [2], null`:                      `http://a/ { b: 1 } [ 2 ] null`,
		`"%%s %z%s 5%", 1, 2`:                                                        `%s %z1 5% 2`,
		`"100%%"`:                                                                    `100%%`,
		`"a\0\ud800"`:                                                                "a\x00\uFFFD",
		`"a", Object.assign(/b/, {toString() { console.log("inner"); return "b" }})`: `a b`,
	} {
		logs := s.run("let x; console.log(" + arguments + ")").Logs
		if got := column.ReplaceAllString(logs[len(logs)-1].Text, "$1"); got != want {
			t.Errorf("console.log(%s)\n got %s\nwant %s", arguments, got, want)
		}
	}
	var levels []sandbox.Level
	for _, line := range s.run(`for (const write of Object.values(console)) write()`).Logs {
		levels = append(levels, line.Level)
	}
	if want := []sandbox.Level{sandbox.Debug, sandbox.Info, sandbox.Info, sandbox.Warn, sandbox.Error}; !slices.Equal(levels, want) {
		t.Errorf("the levels are %v", levels)
	}
}

func TestConsoleCutsALongLineWithoutReadingItAll(t *testing.T) {
	s := newScripts(t)
	for _, value := range []string{`"€".repeat(1e6)`, `new Array(4e9)`, `new Uint8Array(8e6)`, `(x = Array(999), x.fill(Array(999).fill(Array(999))))`} {
		text := s.run("let x; console.log(" + value + ")").Logs[0].Text
		if len(text) < sandbox.MaxLogLine-8 || !strings.HasSuffix(text, "…") || !utf8.ValidString(text) {
			t.Errorf("%s gave %d bytes: %q", value, len(text), text)
		}
	}
}

func TestConsoleSaysHowManyLinesItDropped(t *testing.T) {
	s := newScripts(t)
	for _, c := range []struct{ lines, size, kept int }{{1000, 1, 63}, {65, 1, 63}, {64, 256, 64}, {9, 2048, 7}, {8, 2048, 8}} {
		logs := s.run(fmt.Sprintf(`for (let i = 0; i < %d; i++) console.log("x".repeat(%d))`, c.lines, c.size)).Logs
		count, last := c.kept, "x"
		if c.kept < c.lines {
			count, last = c.kept+1, fmt.Sprintf("lines dropped: %d;", c.lines-c.kept)
		}
		if len(logs) != count || !strings.HasPrefix(logs[count-1].Text, last) {
			t.Errorf("%+v gave %d lines, and last %.50q", c, len(logs), logs[len(logs)-1].Text)
		}
	}
	shown := s.run(`let n = 0; const spy = new Proxy({}, {ownKeys: () => (n++, [])})
		for (let i = 0; i < 100; i++) console.log(spy)
		e.response.body = String(n)`).Event.Body
	if shown != "64" {
		t.Errorf("%s lines were formatted", shown)
	}
}
