package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// decodeMessage reads a request's body. Unknown fields are refused where strict.
func decodeMessage(body []byte, message any, strict bool) error {
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\ufeff"))))
	if strict {
		decoder.DisallowUnknownFields()
	}
	err := decoder.Decode(message)
	if err == nil {
		if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
			return invalid(tenant.Problem{Message: "there is more after the JSON value; send one object"})
		}
		return nil
	}
	const fix = "; /openapi.json describes the body"
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		kind, _, _ := strings.Cut(mismatch.Value, " ")
		return invalid(tenant.Problem{Path: mismatch.Field, Message: "a JSON " + kind + " does not fit here" + fix})
	}
	if quoted, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		field, _ := strconv.Unquote(quoted)
		return invalid(tenant.Problem{Path: fmt.Sprintf("%.64s", field), Message: "there is no such field" + fix})
	}
	return invalid(tenant.Problem{Message: "the body cannot be read: " + strings.TrimPrefix(err.Error(), "json: ") + fix})
}

// decodeInTurn calls decode for a body that holds documents.
func decodeInTurn[T any](ctx context.Context, s *server, body []byte, decode func([]byte) (T, error)) (value T, err error) {
	err = s.texts.Read(ctx, callerOf(ctx).Token, len(body), func() (err error) {
		value, err = decode(body)
		return err
	})
	return value, err
}

// Waiting is the parameter of the routes that can hold a request.
type Waiting struct {
	Wait string `query:"wait" doc:"How long to hold the request, such as 30s. At most 5m."`
}

func (w Waiting) duration() (time.Duration, error) {
	if w.Wait == "" {
		return 0, nil
	}
	wait, err := time.ParseDuration(w.Wait)
	if err != nil || wait < 0 {
		return 0, invalid(tenant.Problem{Path: "query.wait", Message: fmt.Sprintf("%q is not a time to wait; write one such as 30s", w.Wait)})
	}
	return wait, nil
}

// Paging is the parameters of a list.
type Paging struct {
	After string `query:"after" doc:"The previous page's next."`
	Limit int    `query:"limit" minimum:"0" maximum:"1000" doc:"The most items to return. The default is 100."`
}
