package control

import (
	"context"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Get returns a document with its private keys redacted, and its version.
func (s *Service) Get(ctx context.Context, ref wire.Ref) (document *tenant.Document, version uint64, err error) {
	err = s.store.Read(ctx, func(tx *store.Tx) (err error) {
		document, version, err = readDocument(tx, ref)
		return err
	})
	return redacted(document), version, err
}

func readDocument(tx *store.Tx, ref wire.Ref) (*tenant.Document, uint64, error) {
	head, err := tx.Head(ref)
	if err != nil {
		return nil, 0, err
	}
	if !head.Live {
		return nil, 0, notFound(ref)
	}
	body, err := tx.Body(ref, head.VersionID)
	if err != nil {
		return nil, 0, err
	}
	document, err := decode(body)
	return document, head.Version, err
}

// Tenants lists tenants whose names come after a name. A limit of 0 means 100,
// and one above wire.MaxPageItems is cut to that.
func (s *Service) Tenants(ctx context.Context, after string, limit int) (wire.TenantPage, error) {
	return s.List(ctx, wire.KindTenant, after, limit)
}

// List is Tenants for either kind of document.
func (s *Service) List(ctx context.Context, kind wire.Kind, after string, limit int) (page wire.TenantPage, err error) {
	limit = pageSize(limit)
	err = s.store.Read(ctx, func(tx *store.Tx) (err error) {
		page.Items, err = tx.List(kind, after, limit+1)
		return err
	})
	if len(page.Items) > limit {
		page.Items, page.Next = page.Items[:limit], page.Items[limit-1].Name
	}
	return page, err
}

// Nodes lists the nodes that have reported, paged as Tenants is.
func (s *Service) Nodes(ctx context.Context, after string, limit int) (page wire.NodeList, err error) {
	limit = pageSize(limit)
	err = s.store.Read(ctx, func(tx *store.Tx) (err error) {
		page.Items, err = tx.Nodes(after, limit+1)
		return err
	})
	if len(page.Items) > limit {
		page.Items, page.Next = page.Items[:limit], page.Items[limit-1].Name
	}
	return page, err
}

func pageSize(limit int) int {
	if limit <= 0 {
		return wire.DefaultPageItems
	}
	return min(limit, wire.MaxPageItems)
}

// Sourced visits every live document that came from a file. visit may call the
// service; documents that change meanwhile may be missed.
func (s *Service) Sourced(ctx context.Context, visit func(ref wire.Ref, source string) error) error {
	for _, kind := range []wire.Kind{wire.KindTemplate, wire.KindTenant} {
		for after, more := "", true; more; {
			var page []store.Sourced
			err := s.store.Read(ctx, func(tx *store.Tx) (err error) {
				page, err = tx.Sourced(kind, after, wire.MaxPageItems)
				return err
			})
			if err != nil {
				return err
			}
			for _, item := range page {
				if err := visit(item.Ref, item.Path); err != nil {
					return err
				}
				after = item.Name
			}
			more = len(page) == wire.MaxPageItems
		}
	}
	return nil
}

// fileProblems is what `run` last said of its files. It is never modified.
type fileProblems struct {
	count int
	lines []string
}

// SetFileProblems records, for Status, how many followed files have problems, and
// some of those. It keeps lines.
func (s *Service) SetFileProblems(count int, lines []string) {
	s.fileProblems.Store(&fileProblems{count, lines})
}

// Status returns the store's totals, the rollouts under way and the nodes.
func (s *Service) Status(ctx context.Context) (status wire.Status, err error) {
	status.Settled = s.firstPass.done.Load()
	if problems := s.fileProblems.Load(); problems != nil {
		status.FilesWithProblems, status.FileProblems = problems.count, problems.lines
	}
	err = s.store.Read(ctx, func(tx *store.Tx) (err error) {
		counters := tx.Counters()
		status.Tenants, status.Templates, status.Domains = counters.Tenants, counters.Templates, counters.Domains
		status.Head = counters.LastSeq
		if err := s.addRollouts(tx, &status); err != nil {
			return err
		}
		if status.OpenIncidents, err = tx.CountOpenIncidents(); err != nil {
			return err
		}
		if status.Certificates, err = s.domainStatus(tx); err != nil {
			return err
		}
		if status.Webhook, err = s.outbox.Status(tx); err != nil {
			return err
		}
		view, err := s.readSteering(tx)
		status.Nodes, status.Drains, status.DNSServers = view.Nodes[:min(len(view.Nodes), wire.MaxPageItems)], view.Items, view.DNSServers
		return err
	})
	return status, err
}
