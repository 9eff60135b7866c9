// Package guard names the tenant behind a node's trouble, and decides who is served
// in cells. It is pure policy: evidence in, decisions out, and no clock of its own.
package guard

import (
	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Guard belongs to one goroutine.
type Guard struct{}

// Testimony is what a guard tells the others of its site.
type Testimony struct{}

// Memory is what outlasts a guard.
type Memory struct{}

// New returns a guard that carries on from memory, which may be nil. Its first
// Decision has every field that says how things stand.
func New(Settings, Witness, *Memory, board.Time) *Guard { return &Guard{} }

// Observe takes a sample of every seat that is running.
func (g *Guard) Observe(board.Time, []Sample) {}

// Ended takes the end of a process. Decide must follow before its successor starts.
func (g *Guard) Ended(board.Time, Ending) {}

// Hear takes the testimony of all the other nodes that answer, by their names.
func (g *Guard) Hear(board.Time, map[string]Testimony) {}

// Obey takes the operator's mandates and the store's quarantines, when either has changed.
func (g *Guard) Obey(_ board.Time, _ wire.Mandates, _ map[string]string) {}

// Decide returns what follows from all that it has taken.
func (g *Guard) Decide(board.Time) Decision { return Decision{} }
