// Package action is the edge's side of tenants' JavaScript: it shows scripts a request and
// its response, and makes the changes that package contract allows.
//
// No script runs in this process. A run that fails changes nothing, and what scripts leave
// alone goes on byte for byte.
package action

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// Note is a run that has logged something or has failed. Its texts are as the script
// wrote them, so they may hold the Program's secrets.
type Note struct {
	*sandbox.Program
	Time                       time.Time
	Action, Version, RequestID string
	Hook                       sandbox.Hook
	Logs                       []sandbox.Log
	Failure                    *sandbox.Failure
}

// Journal is where notes go. Write is safe for concurrent use, and never waits.
type Journal interface {
	Write(Note)
}
