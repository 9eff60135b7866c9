package control

import (
	"context"
	"crypto/sha256"
	"encoding/json"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Apply makes a batch of changes, each accepted or refused alone. Deleting what
// does not exist is Unchanged. After an error some of the changes may be stored;
// sending the batch again completes it.
func (s *Service) Apply(ctx context.Context, request wire.ApplyRequest) (wire.ApplyResponse, error) {
	changes := make([]*change, len(request.Put), len(request.Put)+len(request.Delete))
	err := inParallel(len(request.Put), func(i int) (err error) {
		changes[i], err = putChange(&request.Put[i])
		return err
	})
	if err != nil {
		return wire.ApplyResponse{}, err
	}
	for _, ref := range request.Delete {
		changes = append(changes, &change{ref: ref, edit: replaceWith(nil)})
	}
	if err := s.run(ctx, admit(changes), request.DryRun); err != nil {
		return wire.ApplyResponse{}, err
	}
	results := make([]wire.Result, len(changes))
	for i, c := range changes {
		results[i] = s.result(c, request.DryRun)
		if !request.DryRun && c.accepted() {
			s.warnOfLostEdits(c)
		}
	}
	return wire.ApplyResponse{Results: results, ACME: s.options.ACME.On()}, nil
}

func putChange(put *wire.Put) (*change, error) {
	c := &change{ref: wire.RefOf(&put.Document), edit: replaceWith(&put.Document)}
	if put.Source == "" {
		return c, nil
	}
	hash := sha256.New()
	err := json.NewEncoder(hash).Encode(&put.Document)
	c.source = store.Source{Path: put.Source, Digest: hash.Sum(nil)}
	return c, err
}

func replaceWith(d *tenant.Document) edit {
	return func(*tenant.Document) (*tenant.Document, *Refusal) { return d, nil }
}

// admit refuses the changes that cannot be planned, and returns the rest with
// templates first.
func admit(changes []*change) []*change {
	var templates, tenants []*change
	seen := make(map[wire.Ref]bool, len(changes))
	for _, c := range changes {
		switch {
		case seen[c.ref] && c.ref.Name != "":
			c.refusal = refuse(Invalid, "", "%s %q is changed twice in one batch; keep one of the two", c.ref.Kind, c.ref.Name)
		case c.ref.Kind == wire.KindTemplate:
			templates = append(templates, c)
		case c.ref.Kind == wire.KindTenant:
			tenants = append(tenants, c)
		default:
			c.refusal = refuse(Invalid, "kind", "%q is not a kind of document; use tenant or template", c.ref.Kind)
		}
		seen[c.ref] = true
	}
	return append(templates, tenants...)
}

func (s *Service) result(c *change, dryRun bool) wire.Result {
	result := wire.Result{Ref: c.ref, Outcome: c.outcome(), Pending: c.pending}
	switch {
	case c.refusal != nil:
		result.Problems = c.refusal.Problems
	case c.draft.unchanged:
		if c.head.Live {
			result.Version, result.Rollout = c.head.Version, s.store.RolloutID(c.head.VersionID)
		}
	case dryRun:
		result.Version = c.head.Latest + 1
		result.Before = redacted(c.draft.stored)
		if c.draft.next != nil {
			result.After = c.draft.next.RedactedAfter(c.draft.stored)
		}
	default:
		result.Version, result.Rollout = c.written.Version, s.store.RolloutID(c.written.VersionID)
	}
	return result
}

func redacted(d *tenant.Document) *tenant.Document {
	if d == nil {
		return nil
	}
	return d.Redacted()
}
