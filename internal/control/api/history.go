package api

import (
	"bytes"
	"context"
	"net/http"
	"reflect"
	"slices"

	"github.com/bulkhead/bulkhead/internal/wire"
)

type historyInput struct {
	Name string `path:"name"`
	Paging
	Version uint64 `query:"version" doc:"Return this version alone, with its document."`
}

// rollbackReply has status 202 where a change was stored, and otherwise 200.
type rollbackReply[T any] struct {
	Status int
	Body   T
}

func rolledBack[T any](body T, dryRun bool, results []wire.Rollback, err error) (*rollbackReply[T], error) {
	stored := func(r wire.Rollback) bool { return r.Outcome != wire.Unchanged && r.Outcome != wire.Refused }
	if !dryRun && slices.ContainsFunc(results, stored) {
		return &rollbackReply[T]{Status: http.StatusAccepted, Body: body}, err
	}
	return &rollbackReply[T]{Status: http.StatusOK, Body: body}, err
}

func (s *server) historyRoutes() {
	s.versionRoutes(wire.KindTenant)
	s.versionRoutes(wire.KindTemplate)
	register(s, route{
		id: "roll-back-all", method: http.MethodPost, path: "/v1/rollback", summary: "Return every tenant and template to what was live at a time",
		body: reflect.TypeFor[wire.RollbackAllRequest](), maxBody: maxMessageBytes,
	}, func(ctx context.Context, in *struct{ RawBody []byte }) (*rollbackReply[wire.RollbackAllResponse], error) {
		var request wire.RollbackAllRequest
		if err := decodeMessage(in.RawBody, &request, true); err != nil {
			return nil, err
		}
		response, err := s.control.RollbackAll(ctx, request)
		return rolledBack(response, request.DryRun, response.Results, err)
	})
}

func (s *server) versionRoutes(kind wire.Kind) {
	noun := string(kind)
	item := "/v1/" + noun + "s/{name}"
	register(s, route{id: "get-" + noun + "-history", method: http.MethodGet, path: item + "/history", summary: "List a " + noun + "'s versions, or read one"},
		func(ctx context.Context, in *historyInput) (*reply[wire.History], error) {
			ref := wire.Ref{Kind: kind, Name: in.Name}
			if in.Version != 0 {
				return answer(s.control.Version(ctx, ref, in.Version))
			}
			return answer(s.control.History(ctx, ref, in.After, in.Limit))
		})
	register(s, route{
		id: "roll-back-" + noun, method: http.MethodPost, path: item + "/rollback", summary: "Give a " + noun + " the content of an earlier version",
		body: reflect.TypeFor[wire.RollbackRequest](), maxBody: maxMessageBytes, optionalBody: true,
	}, func(ctx context.Context, in *putInput) (*rollbackReply[wire.Rollback], error) {
		var request wire.RollbackRequest
		if len(bytes.TrimSpace(in.RawBody)) > 0 {
			if err := decodeMessage(in.RawBody, &request, true); err != nil {
				return nil, err
			}
		}
		result, err := s.control.Rollback(ctx, wire.Ref{Kind: kind, Name: in.Name}, request, in.condition())
		return rolledBack(result, request.DryRun, []wire.Rollback{result}, err)
	})
}
