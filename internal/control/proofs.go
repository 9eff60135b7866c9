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
		switch c.hosts = (hostPlan{}); {
		case !c.accepted():
		case !c.mayHavePending():
			c.hosts.claimed, c.hosts.released = c.draft.gained(), c.draft.freed()
		default:
			if err := p.planHosts(c); err != nil {
				return err
			}
		}
	}
	return nil
}

// mayHavePending reports whether a tenant's token has written the tenant, or is doing so.
func (c *change) mayHavePending() bool {
	return c.head.Restricted || c.restricted || c.actor.Tenant != ""
}

func (p *planner) planHosts(c *change) error {
	d, plan := c.draft, &c.hosts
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
	gained, before, byHost := d.gained(), domainsByHost(d.stored), domainsByHost(d.next)
	left, covered := 0, map[string]bool{}
	for _, host := range hostsOf(d.next) {
		if _, isNew := slices.BinarySearch(gained, host); !isNew && !waiting[host] {
			if err := p.keepFromACME(c, before[host], byHost[host]); err != nil {
				return err
			}
			continue
		}
		switch state, err := p.verdict(c, byHost[host], waiting[host], covered); {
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
		if left+len(plan.pending) > maxPending && len(plan.pending) > 0 && c.actor.Tenant != "" {
			c.refusal = refuse(Invalid, "domains", "a tenant may have %d domains that await proof of ownership, and this would make more; prove or remove some first", maxPending)
			break
		}
	}
	return nil
}

// keepFromACME refuses a tenant's token that takes a name which needed no proof to ACME.
// To leave the name pending would stop it serving.
func (p *planner) keepFromACME(c *change, before, after []tenant.Domain) error {
	host, s := after[0].Host, p.service
	if c.actor.Tenant == "" || !certs.Local(host) || s.needsProof(host, outlineOf(before).managed) || !s.needsProof(host, outlineOf(after).managed) {
		return nil
	}
	proof, err := p.tx.Proof(c.ref.Name, host)
	if err != nil || proof.State == store.ProofShown {
		return err
	}
	covered, err := provedAbove(p.tx, c.ref.Name, host)
	if !covered {
		c.refusal = refuse(Invalid, "domains", "%s has never been proved, as managed: true requires; remove it and add it again with that, or ask the operator to set it", host)
	}
	return err
}

// verdict returns how a change leaves a host that is new to its tenant, or is waiting for
// proof. covered remembers provedAbove, which is alike for siblings.
func (p *planner) verdict(c *change, listed []tenant.Domain, waiting bool, covered map[string]bool) (state store.ProofState, err error) {
	host, name := listed[0].Host, c.ref.Name
	switch {
	case c.actor.Tenant == "":
		return p.operatorsVerdict(c, host, waiting)
	case !p.service.needsProof(host, outlineOf(listed).managed):
		state = store.ProofSettled
	case c.draft.vouchesFor(host, p.service.options.Domains.Roots):
		state = store.ProofShown
	case waiting || isAddress(host):
		return store.ProofPending, nil
	default:
		kin := host
		if label, parent, _ := strings.Cut(host, "."); label != "*" && !isApex(host) {
			kin = "." + parent
		}
		if _, known := covered[kin]; !known {
			covered[kin], err = provedAbove(p.tx, name, host)
		}
		if !covered[kin] {
			return store.ProofPending, err
		}
		return store.ProofSettled, err
	}
	if waiting {
		// A new host has passed this test already.
		if overlap, err := overlap(p.tx, host, name); overlap != "" || err != nil {
			return store.ProofPending, err
		}
	}
	return state, nil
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

func isAddress(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

// isApex reports whether a host is a name that can be registered.
func isApex(host string) bool {
	apex, err := publicsuffix.EffectiveTLDPlusOne(host)
	return err == nil && apex == host
}
