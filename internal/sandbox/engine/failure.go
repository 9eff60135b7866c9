package engine

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	qjs "modernc.org/libquickjs"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

const noModules = "an action is one plain script, with no modules: declare function handler(event), and bundle what it needs"

func timedOut(limit time.Duration) *sandbox.Failure {
	return sandbox.Fail(sandbox.TimedOut, "the script took more than its %v of processor time", limit)
}

func outOfMemory() *sandbox.Failure {
	return sandbox.Fail(sandbox.OutOfMemory, "the script needed more than its %d MiB of memory", sandbox.MaxMemory>>20)
}

// must returns v, or halts if it stands for an exception.
func (e *Engine) must(v value) value {
	if isException(v) {
		e.threw(e.exception())
	}
	return v
}

// threw halts with what a script has thrown.
func (e *Engine) threw(thrown value) {
	name := ""
	if e.latest != nil {
		name = e.latest.name
	}
	panic(halt{e.failureOf(thrown, name)})
}

// failureOf explains a thrown value, and finds where in the named script it arose.
func (e *Engine) failureOf(thrown value, name string) *sandbox.Failure {
	isError := qjs.XJS_IsError(e.tls, e.context, thrown) != 0
	var failure *sandbox.Failure
	switch {
	case e.interrupted:
		failure = timedOut(e.watch.limit)
	case isError:
		failure = explain(e.textOrNothing(thrown))
	default:
		failure = sandbox.Fail(sandbox.Threw, "the script threw %s", e.show(thrown))
	}
	if isError {
		failure.Line, failure.Column = locate(e.textOrNothing(e.get(thrown, e.names.stack)), name)
	}
	if e.interrupted && failure.Line > 0 {
		// QuickJS knows only the last place that it passed where something could have thrown.
		failure.Message += ", and was stopped at or just after this line"
	}
	return failure
}

// explain returns the failure for an error with this name and message.
func explain(text string) *sandbox.Failure {
	switch text {
	case "InternalError: stack overflow", "SyntaxError: stack overflow":
		return sandbox.Fail(sandbox.OutOfStack, "the script ran out of stack: it recurses or nests too deeply")
	case "InternalError: out of memory", "InternalError: string too long":
		return outOfMemory()
	case "":
		return sandbox.Fail(sandbox.Threw, "the script threw an error that has no text")
	}
	if hint := hintFor(text); hint != "" {
		text += ": " + hint
	}
	return sandbox.Fail(sandbox.Threw, "%s", text)
}

// hintFor says what to do where an error is for the want of what browsers or Node have.
func hintFor(text string) string {
	if strings.HasPrefix(text, "ReferenceError: could not load module") {
		return noModules
	}
	switch strings.TrimSuffix(strings.TrimPrefix(text, "ReferenceError: '"), "' is not defined") {
	case "require", "module", "exports":
		return noModules
	case "setTimeout", "setInterval", "setImmediate":
		return "an action has no timers"
	case "fetch", "XMLHttpRequest":
		return "an action has no network; put the data that it needs in kv"
	case "Request", "Response", "Headers", "addEventListener":
		return "declare function handler(event), change event.request or event.response, and return the event"
	case "process":
		return "an action has no environment; use kv.get and secrets.get"
	case "Buffer":
		return "use TextEncoder, TextDecoder, Uint8Array.fromBase64 and bytes.toBase64"
	case "structuredClone":
		return "use JSON.parse(JSON.stringify(value))"
	case "queueMicrotask":
		return "use Promise.resolve().then(callback)"
	}
	return ""
}

// show returns a thrown value that is no Error as JSON, where it can be.
func (e *Engine) show(v value) string {
	shown := v
	if isObject(v) || isString(v) {
		shown = qjs.XJS_JSONStringify(e.tls, e.context, v, undefined(), undefined())
	}
	if text := e.textOrNothing(shown); text != "" {
		return text
	}
	return e.kindOf(v)
}

func (e *Engine) textOrNothing(v value) string {
	if isException(v) || isNothing(v) {
		return ""
	}
	text, _ := e.textOf(v)
	return text
}

// locate returns the innermost place in the named script that a stack trace has. Its lines
// are "at function (file:line:column)", or "at file:line:column" from the parser.
func locate(stack, name string) (line, column int) {
	for frame := range strings.Lines(sandbox.Cut(stack, 64<<10)) {
		_, place, found := strings.Cut(frame, " ("+name+":")
		if !found {
			_, place, found = strings.Cut(frame, "at "+name+":")
		}
		if !found {
			continue
		}
		if _, err := fmt.Sscanf(place, "%d:%d", &line, &column); err == nil && min(line, column) > 0 && max(line, column) <= math.MaxInt32 {
			return line, column
		}
	}
	return 0, 0
}

// syntaxFailure explains why a script does not compile.
func (e *Engine) syntaxFailure(thrown value, name, source string) *sandbox.Failure {
	failure := e.failureOf(thrown, name)
	if failure.Cause != sandbox.Threw {
		return failure
	}
	failure.Cause = sandbox.Syntax
	switch words := strings.FieldsFunc(lineOf(source, failure.Line), endsWord); {
	case len(words) > 0 && (words[0] == "import" || words[0] == "export"):
		failure.Message = fmt.Sprintf("SyntaxError: %s is not supported: %s", words[0], noModules)
	case slices.Contains(words, "await") && strings.HasPrefix(failure.Message, "SyntaxError: expecting"):
		failure.Message += " (await works only inside an async function)"
	}
	return failure
}

func endsWord(r rune) bool { return strings.ContainsRune(" \t{(=*\"'", r) }

func lineOf(source string, number int) string {
	for line := range strings.Lines(source) {
		if number--; number == 0 {
			return line
		}
	}
	return ""
}
