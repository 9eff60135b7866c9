package api

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"strings"

	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// maxMessageBytes bounds the bodies that hold no document.
const maxMessageBytes = 1 << 20

type applyInput struct{ RawBody []byte }

type rolloutInput struct {
	ID string `path:"id"`
	Waiting
}

type rolloutsInput struct {
	Tenant string `query:"tenant" doc:"List only this tenant's."`
	Paging
}

type waitInput struct {
	Waiting
	RawBody []byte
}

func (s *server) batchRoutes() {
	register(s, route{
		id: "apply", method: http.MethodPost, path: "/v1/apply", summary: "Make a batch of changes, each accepted or refused alone",
		body: reflect.TypeFor[wire.ApplyRequest](), maxBody: wire.MaxApplyBytes,
	}, func(ctx context.Context, in *applyInput) (*reply[wire.ApplyResponse], error) {
		request, err := decodeInTurn(ctx, s, in.RawBody, decodeApply)
		if err != nil {
			return nil, err
		}
		if err := mayApply(ctx, request); err != nil {
			return nil, err
		}
		if callerOf(ctx).Scope == wire.ScopeReadOnly {
			for i := range request.Put {
				request.Put[i].Document.BlindShortSecrets()
			}
		}
		return answer(s.control.Apply(ctx, request))
	})
	register(s, route{id: "list-rollouts", method: http.MethodGet, path: "/v1/rollouts", summary: "List rollouts, newest first"},
		func(ctx context.Context, in *rolloutsInput) (*reply[wire.RolloutPage], error) {
			return answer(s.control.ListRollouts(ctx, in.Tenant, in.After, in.Limit))
		})
	register(s, route{id: "get-rollout", method: http.MethodGet, path: "/v1/rollouts/{id}", summary: "Read a rollout, or wait for its end"},
		s.getRollout)
	register(s, route{
		id: "wait-for-rollouts", method: http.MethodPost, path: "/v1/rollouts/wait", summary: "Wait for many rollouts to end",
		body: reflect.TypeFor[wire.WaitRequest](), maxBody: maxMessageBytes,
	}, s.waitForRollouts)
	register(s, route{id: "get-status", method: http.MethodGet, path: "/v1/status", summary: "Read totals, the rollouts under way and the latest incidents"}, s.status)
}

func decodeApply(body []byte) (wire.ApplyRequest, error) {
	var raw struct {
		Put []struct {
			Document json.RawMessage `json:"document"`
		} `json:"put"`
		Delete []wire.Ref `json:"delete"`
		DryRun bool       `json:"dry_run"`
	}
	if err := decodeMessage(body, &raw, true); err != nil {
		return wire.ApplyRequest{}, err
	}
	if n := len(raw.Put) + len(raw.Delete); n > wire.MaxApplyChanges {
		field := "put"
		if len(raw.Delete) > len(raw.Put) {
			field = "delete"
		}
		return wire.ApplyRequest{}, tooMany(field, n, "changes", wire.MaxApplyChanges)
	}
	request := wire.ApplyRequest{Put: make([]wire.Put, len(raw.Put)), Delete: raw.Delete, DryRun: raw.DryRun}
	for i, put := range raw.Put {
		if problems := tenant.DecodeJSON(put.Document, &request.Put[i].Document); len(problems) > 0 {
			for j := range problems {
				problems[j].Path = strings.TrimSuffix(fmt.Sprintf("put[%d].document.%s", i, problems[j].Path), ".")
			}
			return wire.ApplyRequest{}, invalid(problems...)
		}
	}
	return request, nil
}

func tooMany(field string, n int, things string, limit int) error {
	p := newProblem(http.StatusRequestEntityTooLarge, fmt.Sprintf("the request has %d %s; send at most %d at a time", n, things, limit))
	p.Problems = []tenant.Problem{{Path: field, Message: p.Detail}}
	return p
}

func (s *server) getRollout(ctx context.Context, in *rolloutInput) (*reply[wire.Rollout], error) {
	wait, err := in.duration()
	if err != nil {
		return nil, err
	}
	rollouts, err := s.rollouts(ctx, []string{in.ID}, wait)
	if err != nil {
		return nil, err
	}
	return answer(rollouts[0], nil)
}

func (s *server) waitForRollouts(ctx context.Context, in *waitInput) (*reply[wire.WaitResponse], error) {
	wait, err := in.duration()
	if err != nil {
		return nil, err
	}
	var request wire.WaitRequest
	if err := decodeMessage(in.RawBody, &request, true); err != nil {
		return nil, err
	}
	if len(request.IDs) > wire.MaxWaitRollouts {
		return nil, tooMany("ids", len(request.IDs), "IDs", wire.MaxWaitRollouts)
	}
	rollouts, err := s.rollouts(ctx, request.IDs, wait)
	response := wire.WaitResponse{Rollouts: []wire.Rollout{}}
	for _, rollout := range rollouts {
		if rollout.State == wire.Live {
			response.Live++
		} else {
			response.Rollouts = append(response.Rollouts, rollout)
		}
	}
	return answer(response, err)
}
