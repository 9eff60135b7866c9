// Package action is the edge's side of tenants' JavaScript.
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
