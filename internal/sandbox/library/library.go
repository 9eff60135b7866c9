// Package library is what scripts have beyond the language: the console, URLs, encodings,
// cryptography, and their tenant's data. It knows no engine.
//
// Natives run outside the engine's memory limit and deadline, so each bounds what it takes
// and gives. None keeps anything that a later run could observe.
package library

import (
	_ "embed"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// Types is the TypeScript declarations of the event and of every Part's globals.
//
//go:embed action.d.ts
var Types string

var (
	//go:embed js/console.js
	consoleSource string
)

// Part is JavaScript that provides some globals. Source is an expression for a function,
// which takes an object with a method for each of Natives and returns an object with a
// property for each of Globals. It has no other effect, and reads neither the clock,
// random values nor data until a script calls it, so it may run once for many runs.
type Part struct {
	Name    string
	Globals []string
	Source  string
}

// Parts returns all of them.
func Parts() []Part {
	return []Part{
		{"console", []string{"console"}, consoleSource},
	}
}

// Native is a Go function for Parts to call. Arguments and results are nil, bool,
// float64, string or []byte, which is a Uint8Array there. It keeps no argument. An error
// is thrown as a TypeError with its text.
type Native func(host *Host, args []any) (any, error)

// Natives returns them by name. js/natives.d.ts has their signatures.
func Natives() map[string]Native {
	return map[string]Native{
		"logRoom": logRoom, "log": log,
	}
}

// Host is what natives work on. One goroutine uses it.
type Host struct {
	data    *sandbox.Data
	console console
}

// SetData replaces the tenant's data.
func (h *Host) SetData(data *sandbox.Data) { h.data = data }

// EndRun returns what the run has logged, within the limits, and forgets the run.
func (h *Host) EndRun() []sandbox.Log { return h.console.end() }

// arg returns an argument, or the zero T where there is none of that type. Parts convert
// what scripts give them, so only a script that has changed the built-ins gets the zero.
func arg[T any](args []any, i int) (value T) {
	if i < len(args) {
		value, _ = args[i].(T)
	}
	return value
}
