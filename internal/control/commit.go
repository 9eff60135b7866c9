package control

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/rollout"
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
	p := s.newPlanner()
	var basis uint64
	err := s.store.Read(ctx, func(tx *store.Tx) error {
		basis = tx.Counters().LastWrite
		return p.plan(ctx, tx, changes)
	})
	if err != nil {
		return err
	}
	if dryRun {
		return s.listPending(ctx, changes, true)
	}
	if err := s.certify(changes); err != nil {
		return err
	}
	for _, group := range p.transactions(changes) {
		err := s.roll(ctx, func(tx *store.Tx, pass *rollout.Pass) error {
			if tx.Counters().LastWrite != basis {
				return s.replanAndWrite(ctx, tx, pass, p, group)
			}
			err := s.write(tx, pass, group)
			basis = tx.Counters().LastWrite
			return err
		})
		if err != nil {
			return err
		}
	}
	return s.listPending(ctx, changes, false)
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

func (s *Service) replanAndWrite(ctx context.Context, tx *store.Tx, pass *rollout.Pass, p *planner, changes []*change) error {
	if err := p.plan(ctx, tx, changes); err != nil {
		return err
	}
	if err := s.certify(changes); err != nil {
		return err
	}
	return s.write(tx, pass, changes)
}

// write stores planned changes, and sends them on their way. Every host is freed
// before any is claimed, and templates come first.
func (s *Service) write(tx *store.Tx, pass *rollout.Pass, changes []*change) error {
	for _, c := range changes {
		if !c.accepted() {
			continue
		}
		for _, host := range c.hosts.released {
			if err := tx.Release(host, c.ref.Name); err != nil {
				return err
			}
		}
	}
	review := s.newReview(tx)
	for _, c := range changes {
		var err error
		if c.accepted() {
			if err = writeVersion(tx, pass, c); err == nil {
				err = review.commit(c)
			}
		} else if c.resourced() {
			err = tx.SetSource(c.ref, c.source)
		}
		if err == nil && (c.accepted() || c.resourced()) && c.note != automaticRollback {
			err = c.recordEdits(tx)
		}
		if err != nil {
			return err
		}
	}
	return review.finish()
}

func writeVersion(tx *store.Tx, pass *rollout.Pass, c *change) (err error) {
	d := c.draft
	launch := rollout.Change{Name: c.ref.Name, Previous: c.head, Additive: d.additive(), Urgent: c.note != "" || d.next == nil}
	for _, host := range c.hosts.claimed {
		contested, err := tx.Claim(host, c.ref.Name)
		if err != nil {
			return err
		}
		launch.Contested = launch.Contested || contested
	}
	for _, certificate := range d.certificates {
		if err := tx.SetCertificate(certificate); err != nil {
			return err
		}
	}
	revision := c.revision()
	if c.rewindTo.ID != 0 {
		c.written, err = tx.Rewind(revision, c.rewindTo)
	} else {
		c.written, err = tx.Append(revision)
	}
	if err != nil {
		return err
	}
	if err := auditChange(tx, c); err != nil {
		return err
	}
	if c.ref.Kind == wire.KindTemplate {
		return pass.LaunchTemplate(c.ref.Name, c.written.VersionID)
	}
	if err := traceLineage(tx, c); err != nil {
		return err
	}
	// A tenant cannot shed its hold by deleting itself and coming back.
	if d.next == nil && c.actor.Tenant == "" {
		if err := tx.RemoveHold(c.ref.Name); err != nil {
			return err
		}
	}
	launch.Head, launch.From = c.written, revision.Template
	return pass.Launch(launch)
}

func (c *change) revision() store.Revision {
	d := c.draft
	revision := store.Revision{
		Ref: c.ref, Previous: c.head, Body: d.body, Hosts: hostsOf(d.next), Time: time.Now(),
		Restricted: c.actor.Tenant != "" || c.restricted, Actor: cmp.Or(c.actor.Name, c.source.Path), Note: c.note,
	}
	if c.stray {
		revision.Critical = new(true) // standby nodes may have it too
	}
	// A deletion forgets the file, so that the file can bring the document back.
	if d.next != nil {
		revision.Template, revision.Source, revision.Critical = d.next.From, c.source, d.next.Critical
		if c.source.Path == "" {
			revision.Source = c.head.Source
		}
	}
	return revision
}
