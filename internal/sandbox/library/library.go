// Package library is what scripts have beyond the language: the console, URLs, encodings,
// cryptography, and their tenant's data. It knows no engine.
package library

import "github.com/bulkhead/bulkhead/internal/sandbox"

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
func Parts() []Part { return nil }

// Native is a Go function for Parts to call. Arguments and results are nil, bool,
// float64, string or []byte, which is a Uint8Array there. It keeps no argument. An error
// is thrown as a TypeError with its text.
type Native func(host *Host, args []any) (any, error)

// Natives returns them by name.
func Natives() map[string]Native { return nil }

// Host is what natives work on. One goroutine uses it.
type Host struct {
	data *sandbox.Data
	logs []sandbox.Log
}

// SetData replaces the tenant's data.
func (h *Host) SetData(data *sandbox.Data) { h.data = data }

// EndRun returns what the run has logged, within the limits, and forgets the run.
func (h *Host) EndRun() []sandbox.Log {
	logs := h.logs
	h.logs = nil
	return logs
}
