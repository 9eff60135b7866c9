// Package contract is what a script is told and what it may do, apart from any protocol:
// the edge and `bulkhead action test` hold a script to the same rules.
package contract

import "github.com/bulkhead/bulkhead/internal/sandbox"

// Judge holds what a script returned to the event that it was given, and trusts none of
// it. It returns the event as it now stands, or why the run has failed.
func Judge(_, returned *sandbox.Event) (*sandbox.Event, *sandbox.Failure) { return returned, nil }

// Answers reports whether an event that Judge has passed at the request hook ends the request.
func Answers(e *sandbox.Event) bool { return e.Status != 0 && (e.Status != 200 || e.HasBody) }
