package control

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// A batch of a restore ends at mergeItems documents, or with the one that passes mergeBytes.
	mergeItems = 500
	mergeBytes = 8 << 20
	// surplusNamed is how many surplus documents a question names.
	surplusNamed = 100
	restoreNote  = "restore"
)

// merger makes a store's documents those of a backup, by ordinary changes.
type merger struct {
	service  *Service
	backup   *store.Unpacked
	restored *wire.Restored
	report   func(wire.RestoreEvent)

	done, total int
	// refused holds the changes that others may yet clear the way for.
	refused []wire.Result
}

func (m *merger) run(ctx context.Context, confirm string) error {
	doomed, surplus, err := m.surplus(ctx)
	if err != nil {
		return err
	}
	if len(doomed) > 0 && confirm != wire.ConfirmAny && confirm != surplus.Confirm {
		return surplus
	}
	if err := m.service.store.Write(ctx, func(tx *store.Tx) error { return auditRestore(ctx, tx, m.restored) }); err != nil {
		return err
	}
	m.restored.Outcomes = map[wire.Outcome]int{}
	m.total = len(doomed) + m.restored.Tenants + m.restored.Templates
	if err := m.applyAll(ctx, doomed[:surplus.Tenants], doomed[surplus.Tenants:]); err != nil {
		return fmt.Errorf("the restore is only partly done, so run it again: %w", err)
	}
	if err := m.service.restoreData(ctx, m.backup); err != nil {
		return fmt.Errorf("the platform data is not restored, so run it again: %w", err)
	}
	return m.service.restoreHolds(ctx, m.backup)
}

// surplus lists the live documents that the backup lacks, tenants first.
func (m *merger) surplus(ctx context.Context) (doomed []wire.Ref, _ *wire.Surplus, err error) {
	surplus, digest := new(wire.Surplus), sha256.New()
	for _, kind := range []wire.Kind{wire.KindTenant, wire.KindTemplate} {
		surplus.Tenants = len(doomed)
		err := eachPage(ctx, m.service.store, kind, func(page []wire.Ref) error {
			return m.backup.Read(ctx, func(tx *store.Tx) error {
				for _, ref := range page {
					if head, err := tx.Head(ref); err != nil {
						return err
					} else if !head.Live {
						doomed = append(doomed, ref)
						_, _ = fmt.Fprintln(digest, ref)
					}
				}
				return nil
			})
		})
		if err != nil {
			return nil, nil, err
		}
	}
	surplus.Templates, surplus.First = len(doomed)-surplus.Tenants, doomed[:min(len(doomed), surplusNamed)]
	surplus.Confirm = hex.EncodeToString(digest.Sum(nil)[:12])
	return doomed, surplus, nil
}

// eachPage visits the live documents of one kind, with no transaction open.
func eachPage(ctx context.Context, db *store.Store, kind wire.Kind, visit func([]wire.Ref) error) error {
	for after := ""; ; {
		var page []wire.Ref
		err := db.Read(ctx, func(tx *store.Tx) error {
			list, err := tx.List(kind, after, mergeItems)
			for _, item := range list {
				page, after = append(page, wire.Ref{Kind: kind, Name: item.Name}), item.Name
			}
			return err
		})
		if len(page) == 0 || err != nil {
			return err
		}
		if err := visit(page); err != nil {
			return err
		}
	}
}

// applyAll deletes tenants first, which frees their hosts, and templates last, when
// nothing uses them.
func (m *merger) applyAll(ctx context.Context, doomedTenants, doomedTemplates []wire.Ref) error {
	apply := func(refs []wire.Ref) error { return m.apply(ctx, refs, mergeItems, mergeBytes) }
	if err := apply(doomedTenants); err != nil {
		return err
	}
	for _, kind := range []wire.Kind{wire.KindTemplate, wire.KindTenant} {
		if err := eachPage(ctx, m.backup.Store, kind, apply); err != nil {
			return err
		}
	}
	if err := apply(doomedTemplates); err != nil {
		return err
	}
	// Some changes are valid only after others, or only together, as when two tenants
	// swap hosts. So the refused go again, in the largest batches, while that helps.
	for before := 0; len(m.refused) > 0 && len(m.refused) != before; {
		again := make([]wire.Ref, len(m.refused))
		for i, result := range m.refused {
			again[i] = result.Ref
		}
		before, m.refused = len(again), nil
		if err := m.apply(ctx, again, wire.MaxApplyChanges, 2*wire.MaxApplyBytes); err != nil {
			return err
		}
	}
	for results := range slices.Chunk(m.refused, mergeItems) {
		m.settle(results)
	}
	return nil
}

// apply makes each document as the backup has it, or lacks it.
func (m *merger) apply(ctx context.Context, refs []wire.Ref, maxItems, maxBytes int) error {
	for len(refs) > 0 {
		changes, results, err := m.changes(ctx, refs[:min(len(refs), maxItems)], maxBytes)
		if err != nil {
			return err
		}
		if err := m.service.run(ctx, admit(changes), false); err != nil {
			return err
		}
		refs = refs[len(changes)+len(results):]
		for _, c := range changes {
			if result := m.service.result(c, false); result.Outcome == wire.Refused {
				m.refused = append(m.refused, result)
			} else {
				results = append(results, result)
			}
		}
		m.settle(results)
	}
	return nil
}

// changes returns those for the first of refs, up to the one that passes maxBytes. A
// document that had failed in the backup, with no version to return to, is left alone.
func (m *merger) changes(ctx context.Context, refs []wire.Ref, maxBytes int) (changes []*change, left []wire.Result, err error) {
	err = m.backup.Read(ctx, func(tx *store.Tx) error {
		for ; len(refs) > 0 && maxBytes > 0; refs = refs[1:] {
			head, err := tx.Head(refs[0])
			if err != nil {
				return err
			}
			if head.Live && head.Failed {
				left = append(left, wire.Result{Ref: refs[0], Outcome: wire.Unchanged})
				continue
			}
			c := &change{ref: refs[0], edit: replaceWith(nil), note: restoreNote}
			if changes = append(changes, c); !head.Live {
				continue
			}
			body, err := tx.Body(c.ref, head.VersionID)
			if err != nil {
				return err
			}
			document, err := wire.ReadDocument(body)
			if err != nil {
				return fmt.Errorf("%s %q: %w", c.ref.Kind, c.ref.Name, err)
			}
			c.restricted, maxBytes = head.Restricted, maxBytes-len(body)
			c.edit, c.revives = replaceWith(document), head.Version
			if c.unproved, err = pendingHosts(tx, c.ref, head); err != nil {
				return err
			}
		}
		return nil
	})
	return changes, left, err
}

func (m *merger) settle(results []wire.Result) {
	for _, result := range results {
		m.restored.Outcomes[result.Outcome]++
	}
	m.done += len(results)
	results = slices.DeleteFunc(results, func(result wire.Result) bool { return result.Outcome == wire.Unchanged })
	m.report(wire.RestoreEvent{Results: results, Done: m.done, Total: m.total})
}
