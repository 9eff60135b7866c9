package control

import (
	"fmt"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// review keeps the store's summaries of domains true within one write, and tells the
// issuer which hosts want certificates. It ends with finish.
type review struct {
	describer
	tally store.DomainTally
	// relog holds the tenants that nodes are to read again.
	relog map[string]bool
	// wants says that the issuer may have new work.
	wants bool
}

func (s *Service) newReview(tx *store.Tx) *review {
	return &review{describer: s.newDescriber(tx), tally: store.DomainTally{}, relog: map[string]bool{}}
}

func (r *review) finish() error {
	for name := range r.relog {
		if err := r.tx.Relog(name); err != nil {
			return err
		}
	}
	if r.wants {
		r.tx.Stir()
	}
	// So that a control which orders certificates looks again when it starts.
	if len(r.tally) > 0 && !r.options.ACME.On() {
		if _, err := r.tx.NoteACME(false); err != nil {
			return err
		}
	}
	return r.tx.AddDomainTally(r.tally)
}

// certificateChanged is for each write that changes the managed certificates of hosts, or
// how their issuance stands. It does not tell nodes.
func (s *Service) certificateChanged(tx *store.Tx, hosts ...string) error {
	r := s.newReview(tx)
	for _, host := range hosts {
		holder, err := tx.Holder(host)
		if err != nil {
			return err
		}
		was, err := tx.Domain(holder, host)
		// One that is due is about to be reviewed in full.
		if err == nil && was.Host != "" && (was.Due.IsZero() || was.Due.After(r.now)) {
			var c *choice
			if c, err = r.choose(&was); err == nil {
				err = r.save(&was, was, c)
			}
		}
		if err != nil {
			return err
		}
	}
	return r.finish()
}

// commit follows a change that has just been written.
func (r *review) commit(c *change) error {
	name, d := c.ref.Name, c.draft
	if err := r.recordProofs(c); err != nil {
		return err
	}
	for _, host := range d.freed() {
		was, err := r.read(c, host)
		if err == nil {
			err = r.tx.RemoveDomain(&was, r.tally)
		}
		if err == nil {
			err = r.tx.UnwantCertificates(name, r.now, host)
		}
		if err != nil {
			return err
		}
	}
	unseen := make(map[string]bool, len(c.hosts.claimed))
	for _, host := range c.hosts.claimed {
		unseen[host] = true
	}
	gained := d.gained()
	for _, g := range d.altered {
		var (
			was store.Domain
			err error
		)
		if _, isNew := slices.BinarySearch(gained, g.host); !isNew {
			was, err = r.read(c, g.host)
		}
		if err != nil {
			return err
		}
		chosen, err := r.adoptFrom(c, g)
		if err != nil {
			return err
		}
		next := store.Domain{Host: g.host, Tenant: name, Managed: g.managed, Own: g.own, Told: was.Told}
		if _, added := slices.BinarySearch(c.hosts.pending, g.host); added || was.State == wire.CertificatePending && !unseen[g.host] {
			next.State = wire.CertificatePending
		}
		delete(unseen, g.host)
		if err := r.settle(&was, next, chosen); err != nil {
			return err
		}
	}
	for host := range unseen {
		if err := r.admit(name, host); err != nil {
			return err
		}
	}
	return r.tellPending(name, c.hosts.pending)
}

// read returns a domain that a change is about to alter. If it has never been
// reviewed, its import is kept first.
func (r *review) read(c *change, host string) (store.Domain, error) {
	was, err := r.tx.Domain(c.ref.Name, host)
	if was.Host == "" || was.State != "" {
		return was, err
	}
	g := readGiven(r.listing(c.head.VersionID, c.draft.stored)[host])
	_, err = r.adopt(c.ref.Name, g, c.head.VersionID, false)
	return was, err
}

// adoptFrom is adopt for a change that has just been written. A new tenant has no earlier
// import, so one with a sound certificate is spared the reads: a first start brings many.
func (r *review) adoptFrom(c *change, g givenDomain) (*choice, error) {
	first := r.newChoice(g.host, g.managed, r.now)
	if first.own = g.own; c.head.VersionID != 0 || !first.unrivalled() {
		return r.adopt(c.ref.Name, g, c.written.VersionID, c.note != "")
	}
	first.kept = store.Import{Term: g.own, Version: c.written.VersionID, Digest: g.digest}
	return first, r.tx.SaveImport(c.ref.Name, g.host, first.kept)
}

// adopt returns the choice for what a version gives, and keeps its import if that is good.
// On a way back, it does not replace one that outlasts it.
func (r *review) adopt(name string, g givenDomain, version uint64, wayBack bool) (*choice, error) {
	c, err := r.choose(&store.Domain{Host: g.host, Tenant: name, Managed: g.managed, Own: g.own})
	if err != nil || !c.valid(g.own) || c.kept.Digest == g.digest || wayBack && c.kept.Expires.After(g.own.Expires) {
		return c, err
	}
	if c.kept = (store.Import{Term: g.own, Version: version, Digest: g.digest}); !wayBack {
		c.kept.Outranks = c.digest
	}
	return c, r.tx.SaveImport(name, g.host, c.kept)
}

// admit reviews a pending domain that its tenant has just claimed.
func (r *review) admit(name, host string) error {
	was, err := r.tx.Domain(name, host)
	if err != nil {
		return err
	}
	c, err := r.choose(&was)
	if err != nil {
		return err
	}
	next := was
	next.State = ""
	return r.settle(&was, next, c)
}

// settle gets a domain the certificate that it is due, and saves it. Of next's State it
// matters only whether it is pending.
func (r *review) settle(was *store.Domain, next store.Domain, c *choice) (err error) {
	if next.State == wire.CertificatePending {
		next.Trouble, next.Due = true, time.Time{}
		return r.tx.SaveDomain(was, &next, r.tally)
	}
	if r.signsLocally(next.Host, next.Managed, present(next.Own)) && !c.valid(c.managed) {
		if c, err = r.signLocally(&next); err != nil {
			return err
		}
	}
	if c.wanted() {
		err = r.want(&next, c)
	} else if was.Host != "" {
		err = r.tx.UnwantCertificates(next.Tenant, r.now, next.Host)
	}
	if err != nil {
		return err
	}
	return r.save(was, next, c)
}

// signLocally is for a host that comes to the local CA by no change of its tenant's.
func (r *review) signLocally(d *store.Domain) (*choice, error) {
	issued, err := r.issue([]string{d.Host})
	if err == nil {
		err = r.tx.SetCertificate(issued[0])
	}
	if err != nil {
		return nil, err
	}
	r.relog[d.Tenant] = true
	return r.choose(d)
}

func (r *review) want(d *store.Domain, c *choice) error {
	_, imported := c.imported()
	r.wants = true
	err := r.tx.WantCertificates(d.Tenant, r.now, store.Want{Host: d.Host, Imported: imported.Expires})
	if err != nil || !c.eager || !c.byACME || c.winner() == servesManaged {
		return err
	}
	// The import is newer than the host's certificate, so only another can replace it.
	i, err := r.tx.Issuance(d.Host)
	if err != nil || i.Issuer == "" {
		return err
	}
	return forceRenewal(r.tx, &i, r.now)
}

// save stores what follows from a choice, and warns of an end that is near.
func (r *review) save(was *store.Domain, next store.Domain, c *choice) error {
	certificate, trouble, err := r.assess(next.Host, c)
	if err != nil {
		return err
	}
	next.State, next.Trouble, next.Serves = certificate.State, trouble, string(c.winner())
	next.Expires, next.Due = certificate.Expires, c.next()
	if !next.Expires.IsZero() && !r.now.Before(c.warnFrom()) {
		event := wire.Event{Type: wire.CertificateExpiring, Tenant: next.Tenant}
		verb := "expires"
		if next.State == wire.CertificateExpired {
			event.Type, verb = wire.CertificateRanOut, "expired"
		}
		if told := fmt.Sprint(event.Type, next.Expires.Unix()); told != next.Told {
			next.Told, event.Domain = told, &wire.Domain{Host: next.Host, Tenant: next.Tenant, Certificate: certificate}
			event.Text = fmt.Sprintf("The certificate of %s (tenant %s) %s at %s", next.Host, next.Tenant, verb, next.Expires.Format(time.RFC3339))
			if err := r.tell(event); err != nil {
				return err
			}
		}
	}
	return r.tx.SaveDomain(was, &next, r.tally)
}

// tell sends an event, unless its tenant has caused too many lately: they would crowd out the others'.
func (r *review) tell(event wire.Event) error {
	if r.outbox == nil || !r.proofs.events.allow(event.Tenant, eventSpacing, eventBurst) {
		return nil
	}
	return r.outbox.Add(r.tx, event)
}
