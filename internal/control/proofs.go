package control

import (
	"crypto/x509"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"

	"github.com/bulkhead/bulkhead/internal/control/certs"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/translate"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// A host that a tenant's token brings in is pending until it is proved. The document
// lists it, but the tenant does not hold it, and no release of the tenant serves it.

// maxPending bounds one tenant's pending domains.
const maxPending = 5000

// DomainOptions say how domains are looked up and proved.
type DomainOptions struct {
	// Resolver is the DNS server to ask. The zero value is the system's.
	Resolver netip.AddrPort
	// Unproved lets a tenant's token add any free host.
	Unproved bool
	// Roots are those that a certificate must chain to, to be a proof. nil means the system's.
	Roots *x509.CertPool
	// EdgeHost and EdgeAddresses are where domains are to point. The addresses default to the nodes' public ones.
	EdgeHost      string
	EdgeAddresses []netip.Addr
	// ChallengeZone is where wildcards are to delegate their challenges. The default is EdgeHost.
	ChallengeZone string
}

// hostPlan is what a change does about hosts. Each list is sorted.
type hostPlan struct {
	claimed, released []string
	// shown are those of claimed that the change itself proves.
	shown []string
	// pending are new, and await proof. dropped did, and are no longer listed.
	pending, dropped []string
}

// judgeProofs decides which hosts each change takes, and which it leaves pending.
func (p *planner) judgeProofs() error {
	for _, c := range p.tenantChanges {
		if c.hosts = (hostPlan{}); !c.accepted() {
			continue
		}
		d, plan := c.draft, &c.hosts
		if !c.head.Restricted && !c.restricted && c.actor.Tenant == "" {
			plan.claimed, plan.released = d.gained(), d.freed()
			continue
		}
		waiting, err := pendingHosts(p.tx, c.ref, c.head)
		if err != nil {
			return err
		}
		for _, host := range d.freed() {
			if waiting[host] {
				plan.dropped = append(plan.dropped, host)
			} else {
				plan.released = append(plan.released, host)
			}
		}
		gained, byHost, left := d.gained(), domainsByHost(d.next), 0
		for _, host := range hostsOf(d.next) {
			if _, isNew := slices.BinarySearch(gained, host); !isNew && !waiting[host] {
				continue
			}
			switch state, err := p.verdict(c, byHost[host], waiting[host]); {
			case err != nil:
				return err
			case state == store.ProofShown:
				plan.shown, plan.claimed = append(plan.shown, host), append(plan.claimed, host)
			case state == store.ProofSettled:
				plan.claimed = append(plan.claimed, host)
			case waiting[host]:
				left++
			default:
				plan.pending = append(plan.pending, host)
			}
		}
		if count := left + len(plan.pending); count > maxPending && len(plan.pending) > 0 && c.actor.Tenant != "" {
			c.refusal = refuse(Invalid, "domains", "%d domains would await proof of ownership, and a tenant may have %d that do; prove or remove some first", count, maxPending)
		}
	}
	return nil
}

// verdict returns how a change leaves a host that is new to its tenant, or is waiting for proof.
func (p *planner) verdict(c *change, listed []tenant.Domain, waiting bool) (store.ProofState, error) {
	host, name := listed[0].Host, c.ref.Name
	if c.actor.Tenant == "" {
		return p.operatorsVerdict(c, host, waiting)
	}
	if waiting {
		// A new host has passed this test already.
		if overlap, err := overlap(p.tx, host, name); overlap != "" || err != nil {
			return store.ProofPending, err
		}
	}
	if !p.service.needsProof(host, outlineOf(listed).managed) {
		return store.ProofSettled, nil
	}
	if c.draft.vouchesFor(host, p.service.options.Domains.Roots) {
		return store.ProofShown, nil
	}
	if covered, err := provedAbove(p.tx, name, host); covered || err != nil {
		return store.ProofSettled, err
	}
	return store.ProofPending, nil
}

// operatorsVerdict takes a host only if the operator has chosen it. One that merely comes
// along, with the rest of a document or with an earlier version, stays unproved.
func (p *planner) operatorsVerdict(c *change, host string, waiting bool) (store.ProofState, error) {
	var unproved bool
	switch {
	case c.source.Path != "":
		_, unproved = slices.BinarySearch(c.draft.kept, host)
	case c.host == host:
	case c.note == restoreNote:
		unproved = c.unproved[host]
	case waiting:
		unproved = true
	case c.note != "":
		proof, err := p.tx.Proof(c.ref.Name, host)
		if unproved = proof.Unproved(); err != nil {
			return "", err
		}
	}
	if unproved {
		return store.ProofPending, nil
	}
	return store.ProofSettled, nil
}

// needsProof is false for the local CA's names, which nobody can own, unless they ask for ACME.
func (s *Service) needsProof(host string, managed *bool) bool {
	return !s.options.Domains.Unproved && (!certs.Local(host) || s.usesACME(host, managed))
}

// pendingHosts returns the set of those that a stored document lists.
func pendingHosts(tx *store.Tx, ref wire.Ref, head store.Head) (map[string]bool, error) {
	if !head.Restricted {
		return nil, nil
	}
	proofs, err := tx.PendingProofs(ref.Name, store.Newest)
	hosts := make(map[string]bool, len(proofs))
	for _, proof := range proofs {
		hosts[proof.Host] = true
	}
	return hosts, err
}

// withheldHosts returns, sorted, the hosts that a version of a tenant lists and must not serve.
func withheldHosts(tx *store.Tx, name string, d *tenant.Document, stored bool) (hosts []string, err error) {
	if stored {
		waiting, err := pendingHosts(tx, wire.TenantRef(name), store.Head{Restricted: true})
		return slices.DeleteFunc(hostsOf(d), func(host string) bool { return !waiting[host] }), err
	}
	for _, host := range hostsOf(d) {
		if proof, err := tx.Proof(name, host); err != nil {
			return nil, err
		} else if proof.Unproved() {
			hosts = append(hosts, host)
		}
	}
	return hosts, nil
}

// provedAbove reports whether a tenant holds the wildcard that covers a host, or has shown
// that it owns a name above it. No name reaches past a public suffix.
func provedAbove(tx *store.Tx, name, host string) (bool, error) {
	if isAddress(host) {
		return false, nil
	}
	for below := host; !isApex(below); {
		label, parent, found := strings.Cut(below, ".")
		if !found {
			break
		}
		if below == host && label != "*" {
			if holder, err := tx.Holder("*." + parent); holder == name || err != nil {
				return true, err
			}
		}
		for _, above := range []string{parent, "*." + parent} {
			if proof, err := tx.Proof(name, above); proof.State == store.ProofShown || err != nil {
				return true, err
			}
		}
		below = parent
	}
	return false, nil
}

func isAddress(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

// isApex reports whether a host is a name that can be registered.
func isApex(host string) bool {
	apex, err := publicsuffix.EffectiveTLDPlusOne(host)
	return err == nil && apex == host
}

// offeredPairs returns the pairs that a tenant's token sends with their keys. One that is
// stored proves nothing, since the operator may have given it for another host.
func (c *change) offeredPairs() map[string][]tenant.KeyPair {
	if c.actor.Tenant == "" || c.note != "" {
		return nil
	}
	offered := map[string][]tenant.KeyPair{}
	for _, domain := range c.draft.next.Domains {
		for _, pair := range pairsOf([]tenant.Domain{domain}) {
			if (c.host == "" || c.host == domain.Host) && !tenant.IsRedacted(pair.Key) {
				offered[domain.Host] = append(offered[domain.Host], pair)
			}
		}
	}
	return offered
}

// vouchesFor reports whether an offered pair of a host chains to one of roots. Validation
// has seen that it covers the host, and that its key fits.
func (d *draft) vouchesFor(host string, roots *x509.CertPool) bool {
	if vouched, known := d.vouched[host]; known || d.offered[host] == nil {
		return vouched
	}
	if d.vouched == nil {
		d.vouched = map[string]bool{}
	}
	d.vouched[host] = slices.ContainsFunc(d.offered[host], func(pair tenant.KeyPair) bool {
		leaves, err := translate.Certificates(tenant.Domain{Cert: pair.Cert, Key: pair.Key})
		if err != nil {
			return false
		}
		intermediates := x509.NewCertPool()
		intermediates.AppendCertsFromPEM([]byte(pair.Cert))
		_, err = leaves[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates})
		return err == nil
	})
	return d.vouched[host]
}
