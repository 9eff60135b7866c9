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
	//go:embed js/url.js
	urlSource string
	//go:embed js/base64.js
	base64Source string
	//go:embed js/text.js
	textSource string
	//go:embed js/crypto.js
	cryptoSource string
	//go:embed js/jwt.js
	jwtSource string
	//go:embed js/data.js
	dataSource string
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
		{"url", []string{"URL", "URLSearchParams"}, urlSource},
		{"base64", []string{"atob", "btoa"}, base64Source},
		{"text", []string{"TextEncoder", "TextDecoder"}, textSource},
		{"crypto", []string{"crypto"}, cryptoSource},
		{"jwt", []string{"jwt"}, jwtSource},
		{"data", []string{"kv", "secrets"}, dataSource},
	}
}

// Host is what natives work on. One goroutine uses it.
type Host struct {
	data    *sandbox.Data
	console console
	keys    keyCache
}

// SetData replaces the tenant's data, and forgets the keys that were parsed from the old.
func (h *Host) SetData(data *sandbox.Data) { h.data, h.keys = data, nil }

// EndRun returns what the run has logged, within the limits, and forgets the run.
func (h *Host) EndRun() []sandbox.Log { return h.console.end() }
