package control

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// longestEnd bounds the last third of an import's life, in which it is near its end.
const longestEnd = 30 * 24 * time.Hour

// serving says which certificate a domain has. The values are stored.
type serving string

const (
	servesNone serving = "none"
	// servesOwn is what the document gives, and servesKept what another version gave.
	servesOwn  serving = "own"
	servesKept serving = "kept"
	// servesManaged is the local CA's, or one that came by ACME.
	servesManaged serving = "managed"
)

// choice is all that decides which certificate a domain serves at one moment.
// A certificate that is lacking has the zero Term.
type choice struct {
	now time.Time
	// ordered says that the domain may have a certificate by ACME, and eager that it is to at once.
	ordered, eager bool
	// refused says that the document forbids one.
	refused bool
	own     store.Term
	kept    store.Import

	managed store.Term
	byACME  bool
	// digest is that of the managed certificate.
	digest string
}

// outranked reports whether the kept import was given after the managed certificate had come.
func (c *choice) outranked() bool { return c.kept.Outranks == c.digest }

func (s *Service) newChoice(host string, managed *bool, now time.Time) *choice {
	return &choice{now: now, refused: isFalse(managed), eager: isTrue(managed), ordered: !isFalse(managed) && s.usesACME(host, managed)}
}

// loadChoice returns the choice for a host as some version of a tenant lists it. It reads the
// managed certificate only where that is to be weighed against an import.
func (s *Service) loadChoice(tx *store.Tx, name string, listed []tenant.Domain, now time.Time) (*choice, error) {
	g := outlineOf(listed)
	c := s.newChoice(g.host, g.managed, now)
	err := c.loadKept(tx, name, g.host, g.digest != "")
	if c.own = c.kept.Term; g.digest != c.kept.Digest {
		c.own = readGiven(listed).own
	}
	if err != nil || c.unrivalled() || c.unimported() {
		return c, err
	}
	return c, c.loadManaged(tx, g.host)
}

// unrivalled reports whether the document's own certificate wins, whatever others the store has.
func (c *choice) unrivalled() bool { return present(c.own) && !c.ending(c.own) && !c.eager }

// unimported reports whether any managed certificate wins, for want of another.
func (c *choice) unimported() bool { return !present(c.own) && !present(c.kept.Term) }

func (c *choice) loadKept(tx *store.Tx, name, host string, imported bool) (err error) {
	if imported || c.ordered {
		c.kept, err = tx.Import(name, host)
	}
	return err
}

func (c *choice) loadManaged(tx *store.Tx, host string) error {
	chain, byACME, err := tx.Chain(host)
	if chain == "" {
		return err
	}
	c.byACME, c.digest = byACME, digestOf(chain)
	c.managed, err = termOfChain(host, chain)
	return err
}

func present(t store.Term) bool { return !t.Expires.IsZero() }

func (c *choice) valid(t store.Term) bool { return t.Expires.After(c.now) }

// endBegins returns when an import is near its end.
func endBegins(t store.Term) time.Time {
	return t.Expires.Add(-min(t.Expires.Sub(t.Begins)/3, longestEnd))
}

func (c *choice) ending(t store.Term) bool { return !c.now.Before(endBegins(t)) }

// imported returns the better of the tenant's own two. The document's gives way only near
// its end, since a return to an earlier certificate may be just what a rollback is for.
func (c *choice) imported() (serving, store.Term) {
	switch {
	case present(c.own) && c.ending(c.own) && c.valid(c.kept.Term) && c.kept.Expires.After(c.own.Expires):
		return servesKept, c.kept.Term
	case present(c.own):
		return servesOwn, c.own
	case c.ordered && c.valid(c.kept.Term):
		return servesKept, c.kept.Term
	}
	return servesNone, store.Term{}
}

func (c *choice) winner() serving {
	which, term := c.imported()
	issued := c.byACME && c.valid(c.managed)
	switch {
	case !c.valid(term) && c.valid(c.managed), !present(term) && present(c.managed):
		return servesManaged
	case !c.valid(term) && c.managed.Expires.After(term.Expires):
		return servesManaged // both have expired
	case issued && !c.refused && (!present(c.own) || c.ending(term) || c.eager && !c.outranked()):
		return servesManaged
	}
	return which
}

func (c *choice) term() store.Term {
	if c.winner() == servesManaged {
		return c.managed
	}
	_, term := c.imported()
	return term
}

// wanted reports whether ACME is to get, and to renew, a certificate for the domain.
func (c *choice) wanted() bool {
	_, term := c.imported()
	return c.ordered && (!present(c.own) || c.eager || c.ending(term))
}

// warnFrom returns when the serving certificate has come too near its end. A managed
// one is renewed well before.
func (c *choice) warnFrom() time.Time {
	if c.winner() == servesManaged {
		return c.managed.Expires.Add(-c.managed.Expires.Sub(c.managed.Begins) / 6)
	}
	return endBegins(c.term())
}

// next returns when time alone may change the choice or call for a warning, or zero.
func (c *choice) next() (soonest time.Time) {
	for _, at := range []time.Time{endBegins(c.own), c.own.Expires, endBegins(c.kept.Term), c.kept.Expires, c.managed.Expires, c.warnFrom()} {
		if at.After(c.now) && (soonest.IsZero() || at.Before(soonest)) {
			soonest = at
		}
	}
	return soonest
}
