package control

import (
	"context"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// transactionChanges is how many independent changes share a transaction. It
// bounds how long a single change waits behind an import.
const transactionChanges = 128

// run is the road that every change takes. The costly work, validating and
// signing, is done on a snapshot with no lock held. If anyone else has written by
// the time the lock is taken, the changes are planned again under it, which
// repeats only the work that the other's write made stale.
func (s *Service) run(ctx context.Context, changes []*change, dryRun bool) error {
	for _, c := range changes {
		c.actor = ActorOf(ctx)
	}
	p := &planner{templates: templateCache{}}
	var basis uint64
	err := s.store.Read(ctx, func(tx *store.Tx) error {
		basis = tx.Counters().LastSeq
		return p.plan(ctx, tx, changes)
	})
	if err != nil || dryRun {
		return err
	}
	if err := s.certify(changes); err != nil {
		return err
	}
	for _, group := range p.transactions(changes) {
		err := s.store.Write(ctx, func(tx *store.Tx) error {
			if tx.Counters().LastSeq != basis {
				return s.replanAndWrite(ctx, tx, p, group)
			}
			err := write(tx, group)
			basis = tx.Counters().LastSeq
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// transactions groups the planned changes that have something to write.
func (p *planner) transactions(changes []*change) [][]*change {
	writes := slices.DeleteFunc(slices.Clone(changes), func(c *change) bool { return !c.accepted() && !c.resourced() })
	altersTemplate := func(c *change) bool { return c.ref.Kind == wire.KindTemplate && c.accepted() && c.head.Live }
	if p.movesHosts || slices.ContainsFunc(writes, altersTemplate) {
		// These changes may be valid only together.
		return [][]*change{writes}
	}
	return slices.Collect(slices.Chunk(writes, transactionChanges))
}

func (s *Service) replanAndWrite(ctx context.Context, tx *store.Tx, p *planner, changes []*change) error {
	if err := p.plan(ctx, tx, changes); err != nil {
		return err
	}
	if err := s.certify(changes); err != nil {
		return err
	}
	return write(tx, changes)
}

// write stores planned changes. Every host is freed before any is claimed.
func write(tx *store.Tx, changes []*change) error {
	for _, c := range changes {
		if c.accepted() {
			if err := release(tx, c.draft); err != nil {
				return err
			}
		}
	}
	for _, c := range changes {
		var err error
		if c.accepted() {
			err = writeVersion(tx, c)
		} else if c.resourced() {
			err = tx.SetSource(c.ref, c.source)
		}
		if err == nil && (c.accepted() || c.resourced()) {
			err = c.recordEdits(tx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func release(tx *store.Tx, d *draft) error {
	for _, host := range d.freed() {
		if err := tx.Release(host); err != nil {
			return err
		}
	}
	for _, host := range without(managedHosts(d.stored), managedHosts(d.next)) {
		if err := tx.DeleteCertificate(host); err != nil {
			return err
		}
	}
	return nil
}

func writeVersion(tx *store.Tx, c *change) (err error) {
	d := c.draft
	for _, host := range d.gained() {
		if err := tx.Claim(host, c.ref.Name); err != nil {
			return err
		}
	}
	for _, certificate := range d.certificates {
		if err := tx.SetCertificate(certificate); err != nil {
			return err
		}
	}
	revision := store.Revision{Ref: c.ref, Previous: c.head, Body: d.body, Hosts: hostsOf(d.next), Time: time.Now()}
	// A deletion forgets the file, so that the file can bring the document back.
	if d.next != nil {
		revision.Template, revision.Source = d.next.From, c.source
		if c.source.Path == "" {
			revision.Source = c.head.Source
		}
	}
	if c.written, err = tx.Append(revision); err != nil {
		return err
	}
	return auditChange(tx, c)
}
