package managed

import "sync"

// Library is one version of the rules, compiled when it is first needed.
type Library struct{ get func() (*Set, error) }

// NewLibrary returns the rules that Compile makes of source, and compiles nothing.
func NewLibrary(source []byte) *Library {
	return &Library{sync.OnceValues(func() (*Set, error) { return Compile(source) })}
}

// Builtin is the library of a node that has been given no rules.
var Builtin = sync.OnceValue(func() *Library { return NewLibrary(nil) })

// Get waits until the rules are compiled. That is no tenant's work, and other goroutines
// run meanwhile. The caller holds no turn.
func (l *Library) Get() (*Set, error) { return l.get() }
