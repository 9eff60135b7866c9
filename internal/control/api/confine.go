package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// The routes that are granted to all tenants keep each to its own here. What is
// another's gets the very answer that it would if it did not exist.

// ownTenant returns the tenant that the caller is confined to, or "".
func ownTenant(ctx context.Context) string { return control.ActorOf(ctx).Tenant }

func isNotFound(err error) bool {
	refusal, ok := errors.AsType[*control.Refusal](err)
	return ok && refusal.Cause == control.NotFound
}

func notADryRun() *problem {
	return newProblem(http.StatusForbidden, "a read-only token cannot change anything; ask for a dry run, or use an operator's token")
}

// asksForDryRun reads a request's body as its handler will, and puts it back.
func asksForDryRun(w http.ResponseWriter, r *http.Request) bool {
	deadlines := http.NewResponseController(w)
	_ = deadlines.SetReadDeadline(time.Now().Add(bodyTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxMessageBytes))
	if err != nil {
		return false
	}
	_ = deadlines.SetReadDeadline(time.Time{})
	r.Body = io.NopCloser(bytes.NewReader(body))
	var request struct {
		DryRun bool `json:"dry_run"`
	}
	return decodeMessage(body, &request, false) == nil && request.DryRun
}

// mayApply refuses a whole batch that reaches past the caller's scope.
func mayApply(ctx context.Context, request wire.ApplyRequest) error {
	if callerOf(ctx).Scope == wire.ScopeReadOnly && !request.DryRun {
		return notADryRun()
	}
	actor := control.ActorOf(ctx)
	if actor.Tenant == "" {
		return nil
	}
	for i := range request.Put {
		if refusal := actor.MayReach(wire.RefOf(&request.Put[i].Document), fmt.Sprintf("put[%d].document", i)); refusal != nil {
			return refusal
		}
	}
	for i, ref := range request.Delete {
		if refusal := actor.MayReach(ref, fmt.Sprintf("delete[%d]", i)); refusal != nil {
			return refusal
		}
	}
	return nil
}

func (s *server) list(ctx context.Context, kind wire.Kind, in listInput) (wire.TenantPage, error) {
	if strings.TrimSpace(in.Text) != "" {
		return s.control.Search(ctx, kind, in.Text, in.After, in.Limit)
	}
	if own := ownTenant(ctx); own != "" {
		return s.control.ListOne(ctx, own, in.After)
	}
	return s.control.List(ctx, kind, in.After, in.Limit)
}

// hideOthersHost returns the error for a host's look-up, which gave holder and err.
func hideOthersHost(ctx context.Context, holder string, err error) error {
	if own := ownTenant(ctx); own != "" && (isNotFound(err) || holder != "" && holder != own) {
		return newProblem(http.StatusNotFound, fmt.Sprintf("tenant %q does not serve this host; add it to the tenant's domains", own))
	}
	return err
}

func (s *server) rollouts(ctx context.Context, ids []string, wait time.Duration) ([]wire.Rollout, error) {
	if own := ownTenant(ctx); own != "" {
		rollouts, err := s.control.Rollouts(ctx, ids, 0)
		foreign := func(r wire.Rollout) bool { return r.Ref != wire.TenantRef(own) }
		if isNotFound(err) || err == nil && slices.ContainsFunc(rollouts, foreign) {
			return nil, newProblem(http.StatusNotFound, fmt.Sprintf("tenant %q has no such rollout; use the ID that the change was answered with", own))
		}
		if err != nil || wait == 0 {
			return rollouts, err
		}
	}
	return s.control.Rollouts(ctx, ids, wait)
}
