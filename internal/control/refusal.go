package control

import (
	"fmt"
	"strings"

	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Cause is why a request was refused.
type Cause int

// The causes of a refusal.
const (
	// Invalid is a document or request that is wrong in itself.
	Invalid Cause = iota + 1
	// Conflict is a change that other documents stand in the way of.
	Conflict
	// NotFound is a name that nothing has.
	NotFound
	// Stale is a Condition that does not hold.
	Stale
	// Forbidden is something that the caller's token does not allow.
	Forbidden
	// TooOften is a request that would be taken a little later.
	TooOften
)

// Refusal is an error that is the caller's to fix. Nothing was changed.
type Refusal struct {
	Cause    Cause
	Problems []tenant.Problem
}

// Error gives the first few problems on one line.
func (r *Refusal) Error() string {
	const shown = 3
	var parts []string
	for _, problem := range r.Problems[:min(len(r.Problems), shown)] {
		if problem.Path != "" {
			field := problem.Path[strings.LastIndexByte(problem.Path, '.')+1:]
			problem.Message = problem.Path + ": " + strings.TrimPrefix(problem.Message, field+": ")
		}
		parts = append(parts, problem.Message)
	}
	if more := len(r.Problems) - shown; more > 0 {
		parts = append(parts, fmt.Sprintf("And %d more", more))
	}
	return strings.Join(parts, ". ")
}

func refuse(cause Cause, path, format string, args ...any) *Refusal {
	return &Refusal{Cause: cause, Problems: []tenant.Problem{{Path: path, Message: fmt.Sprintf(format, args...)}}}
}

// invalid returns nil where there are no problems.
func invalid(problems []tenant.Problem) *Refusal {
	if len(problems) == 0 {
		return nil
	}
	return &Refusal{Cause: Invalid, Problems: problems}
}

func notFound(ref wire.Ref) *Refusal {
	return refuse(NotFound, "", "there is no %s %q; check the name", ref.Kind, ref.Name)
}
