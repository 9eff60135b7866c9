// Package sandbox is the boundary between Bulkhead and the process that runs a tenant's
// JavaScript: the messages that cross it, and their limits.
//
// The boundary is two byte streams and nothing else. The sandbox says Hello, once. Then
// the caller sends an Order, and the sandbox a Result, in turn. Each side bounds and
// checks all that it reads, and no compiled code ever crosses.
package sandbox

import (
	"fmt"
	"time"
)

// Limits of a script and its data, in bytes unless they count something else.
const (
	MaxSource = 256 << 10
	// MaxData is for the names and values of a tenant's key-value data and secrets together.
	MaxData    = 5 << 20
	MaxEntries = 100_000
	// MaxMemory is what a run may allocate.
	MaxMemory = 32 << 20
	// MaxEvent is for an encoded event in either direction, and MaxBody for the body in it.
	MaxEvent = 512 << 10
	MaxBody  = 256 << 10
	// MaxFields counts the entries in each of an event's lists.
	MaxFields = 1024
	// A run may log MaxLogLines lines, each cut to MaxLogLine, and MaxLogged in all.
	MaxLogLines = 64
	MaxLogLine  = 2 << 10
	MaxLogged   = 16 << 10
	// Slots counts the compiled scripts that one sandbox holds.
	Slots = 64
)

// The processor time of a run, and of compiling a script or taking in data.
const (
	DefaultTimeout = 25 * time.Millisecond
	MinTimeout     = time.Millisecond
	MaxTimeout     = 200 * time.Millisecond
	PrepareTimeout = 500 * time.Millisecond
)

// Arguments make the binary a sandbox, with orders on its standard input and results on
// its standard output.
var Arguments = []string{"role", "sandbox", "0"}

// Pair is a name and its value.
type Pair struct{ Name, Value string }

// Script is one version of an action.
type Script struct {
	// Name stands for the file in stack traces.
	Name, Source string
}

// Data is what a tenant's scripts may read. Each list is sorted bytewise by name.
type Data struct{ KV, Secrets []Pair }

// Hook is the point at which a script runs. The numbers are those of event.hook_point.
type Hook uint8

// The hooks.
const (
	RequestHook  Hook = 0
	ResponseHook Hook = 3
)

// String returns the hook's name in a tenant file.
func (h Hook) String() string {
	if h == ResponseHook {
		return "response"
	}
	return "request"
}

// Origin is an entry of event.origin_data.
type Origin struct {
	ID, Weight, Priority int
	Name                 string
}

// NoOrigin is the Event.Origin that leaves the choice to the edge.
const NoOrigin = -1

// Event is the argument of a handler, or what the handler made of it. Text is UTF-8.
type Event struct {
	Hook Hook
	// Query has no question mark.
	Method, URI, Query string
	// Headers and ResponseHeaders go in with lower-case names, each once. They come out
	// as the script wrote them, with an entry for each item of an array.
	Headers, ResponseHeaders []Pair
	Status                   int
	Cookies                  []string
	// Body is the response's, where HasBody says that the script gave one. It is any bytes.
	Body    string
	HasBody bool
	Origin  int
	// Origins and Context only go in.
	Origins []Origin
	Context []Pair
}

// Hello is a sandbox's first message: it is confined, and ready for orders.
type Hello struct{ Defences []Defence }

// MaxDetail is the most bytes in a Defence's Detail.
const MaxDetail = 1 << 10

// Defence is one part of a sandbox's confinement.
type Defence struct {
	Name    string `json:"name"`
	InForce bool   `json:"in_force"`
	// Detail says what it allows, or why it is not in force.
	Detail string `json:"detail"`
}

// Verb is what an Order asks for.
type Verb uint8

// The verbs.
const (
	// SetData replaces the sandbox's data.
	SetData Verb = iota + 1
	// Compile puts Script in Slot, and runs none of it.
	Compile
	// Vet runs the top level of the script in Slot, which must leave a handler.
	Vet
	// Run runs the script in Slot from fresh state, and calls its handler with Event.
	Run
)

// Order is a message to a sandbox. It has the fields that its verb names.
type Order struct {
	Verb Verb
	Slot int
	// Timeout is processor time, for Vet and Run.
	Timeout time.Duration
	Data    *Data
	Script  *Script
	Event   *Event
}

// Result answers an Order.
type Result struct {
	// Event is set only by a Run that has no Failure.
	Event   *Event
	Failure *Failure
	Logs    []Log
	// Spent is the order's time by the sandbox's own account.
	Spent time.Duration
}

// Level is how grave a line of log is.
type Level uint8

// The levels.
const (
	Debug Level = iota
	Info
	Warn
	Error
)

var levels = [...]string{"debug", "info", "warn", "error"}

func (l Level) String() string { return levels[l] }

// Log is a line that a script wrote to its console.
type Log struct {
	Level Level
	Text  string
}

// Cause is why a run failed.
type Cause uint8

// The causes. A sandbox may give those up to OutOfStack, and its caller gives the rest.
const (
	Syntax Cause = iota + 1
	NoHandler
	Threw
	BadResult
	TimedOut
	OutOfMemory
	OutOfStack
	// Crashed is a sandbox that ended by its own doing, or broke the protocol.
	Crashed
	// Busy is a queue that is full or too slow, and Unavailable the lack of a sandbox.
	Busy
	Unavailable
	// SwitchedOff is an action's open breaker.
	SwitchedOff
	// Causes is one more than the last.
	Causes
)

var causes = [Causes]string{
	"ok", "syntax", "no_handler", "threw", "bad_result", "timed_out", "out_of_memory", "out_of_stack",
	"crashed", "busy", "unavailable", "switched_off",
}

// String returns the cause's name in logs and metrics. The zero Cause is "ok".
func (c Cause) String() string { return causes[c] }

// Runaway reports whether a script has met its limit of time, memory or stack.
func (c Cause) Runaway() bool { return c == TimedOut || c == OutOfMemory || c == OutOfStack }

// Unserved reports whether a job got no sandbox, or no processor, in time. That says
// nothing of its script.
func (c Cause) Unserved() bool { return c == Busy || c == Unavailable }

// Failure is a run that came to nothing.
type Failure struct {
	Cause Cause
	// Message may be a script's own words. It has at most MaxLogLine bytes.
	Message string
	// Line and Column count from 1 in the script, and are zero where unknown.
	Line, Column int
}

// Fail returns a failure whose message is cut to fit.
func Fail(cause Cause, format string, args ...any) *Failure {
	return &Failure{Cause: cause, Message: Cut(fmt.Sprintf(format, args...), MaxLogLine)}
}

func (f *Failure) Error() string {
	if f.Line == 0 {
		return f.Message
	}
	return fmt.Sprintf("line %d: %s", f.Line, f.Message)
}

// Cut returns as much of text as fits in limit bytes, and splits no character.
func Cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && text[limit]&0xC0 == 0x80 {
		limit--
	}
	return text[:limit]
}
