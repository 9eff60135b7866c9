package api

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/control/turns"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const problemType = "application/problem+json"

// problem is wire.Problem with the methods that huma asks of an error.
type problem wire.Problem

func newProblem(status int, detail string) *problem {
	return &problem{Title: http.StatusText(status), Status: status, Detail: detail}
}

func (p *problem) Error() string           { return p.Detail }
func (p *problem) GetStatus() int          { return p.Status }
func (*problem) ContentType(string) string { return problemType }

func (p *problem) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", problemType)
	if p.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p)
}

// humaProblem words the errors that huma finds by itself. It leaves out the
// offending values, which huma would echo.
func humaProblem(status int, message string, errs ...error) huma.StatusError {
	var problems []tenant.Problem
	for _, err := range errs {
		if detail, ok := errors.AsType[*huma.ErrorDetail](err); ok {
			problems = append(problems, tenant.Problem{Path: detail.Location, Message: detail.Message})
		}
	}
	if len(problems) > 0 {
		return fromRefusal(status, &control.Refusal{Problems: problems})
	}
	return newProblem(status, message+map[int]string{
		http.StatusBadRequest:            "; /openapi.json describes the body",
		http.StatusRequestTimeout:        "; send the whole body within a minute",
		http.StatusRequestEntityTooLarge: "; send less in one request",
	}[status])
}

func fromRefusal(status int, refusal *control.Refusal) *problem {
	p := newProblem(status, refusal.Error())
	if status != http.StatusNotFound && status != http.StatusPreconditionFailed {
		p.Problems = refusal.Problems
	}
	return p
}

func invalid(problems ...tenant.Problem) error {
	return &control.Refusal{Cause: control.Invalid, Problems: problems}
}

// explain is where errors become statuses. It logs those that are not the caller's.
func (s *server) explain(err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	if refusal, ok := errors.AsType[*control.Refusal](err); ok {
		return fromRefusal(map[control.Cause]int{
			control.Invalid:   http.StatusUnprocessableEntity,
			control.Conflict:  http.StatusConflict,
			control.NotFound:  http.StatusNotFound,
			control.Forbidden: http.StatusForbidden,
			control.TooOften:  http.StatusTooManyRequests,
			control.Stale:     http.StatusPreconditionFailed,
		}[refusal.Cause], refusal)
	}
	if control.TokenEnded(err) {
		return newProblem(http.StatusUnauthorized, err.Error())
	}
	if errors.Is(err, turns.ErrBusy) {
		return newProblem(http.StatusTooManyRequests, err.Error())
	}
	if errors.Is(err, context.Canceled) {
		return newProblem(http.StatusServiceUnavailable, "the request was cancelled; send it again")
	}
	s.faults.write(s.control.Logger(), err)
	if errors.Is(err, store.ErrFull) {
		return newProblem(http.StatusInsufficientStorage, err.Error())
	}
	if errors.Is(err, store.ErrUnavailable) {
		return newProblem(http.StatusServiceUnavailable, err.Error())
	}
	return newProblem(http.StatusInternalServerError, err.Error())
}
