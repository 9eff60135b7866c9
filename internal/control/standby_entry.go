package control

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// agedEntry is an entry for standby nodes, and what was learnt in making it.
type agedEntry struct {
	wire.Entry
	// listed are the hosts of its release, and wanted those that the present one serves.
	listed, wanted []string
	// barred is why it is a removal although a release has aged.
	barred string
}

// agedEntry returns a release that has aged, with what is not delayed as it is at present:
// certificates, the holders of hosts, and where origins may be. It has no Seq.
func (p *feedPage) agedEntry(row *store.Aged) (e agedEntry, err error) {
	if e.Name = row.Name; !row.Live() {
		return e, nil
	}
	aged, content, err := p.resolve(row.Release)
	if err != nil {
		return e, err
	}
	present, latest := aged, content
	if row.Present != row.Release {
		if present, latest, err = p.resolve(row.Present); err != nil {
			return e, err
		}
	}
	restricted := content.Restricted || latest.Restricted
	document, confined := withPresentEgress(aged, present)
	if confined || restricted != content.Restricted {
		if problems := checkUnder(nil, document, restricted); len(problems) > 0 {
			e.barred = problems[0].Message
			return e, nil
		}
	}
	document, recertified, err := p.withPresentCertificates(e.Name, document, present)
	if err != nil {
		return e, err
	}
	e.Version, e.Restricted, e.Tenant, e.listed = content.Number, restricted, content.Body, hostsOf(document)
	if confined || recertified {
		e.Tenant, err = json.Marshal(document)
	} else if row.Release.Template != 0 {
		e.Template, err = p.template(row.Release.Template)
	}
	if p.size += len(e.Tenant); err != nil {
		return e, err
	}
	return e, p.completeAged(&e, row.Release, document, present)
}

func (p *feedPage) completeAged(e *agedEntry, release store.Release, document, present *tenant.Document) (err error) {
	if e.Release, err = p.tx.ReleaseName(release); err != nil {
		return err
	}
	if e.Life, err = p.tx.Life(e.Name, e.Version); err != nil {
		return err
	}
	if e.Lineage, err = p.tx.Lineage(e.Name, e.Version); err != nil {
		return err
	}
	// The tenant that has taken a host may never reach the node, so yielding is not enough.
	if e.Withheld, err = p.notItsOwn(e, document); err != nil {
		return err
	}
	unserved := e.Withheld
	if !slices.Equal(hostsOf(present), e.listed) {
		if unserved, err = p.notItsOwn(e, present); err != nil {
			return err
		}
	}
	e.Yields, e.wanted = e.Withheld, without(hostsOf(present), unserved)
	return p.certify(&e.Entry, document)
}

// notItsOwn returns, sorted, the hosts of a document that others hold or that are not proved.
func (p *feedPage) notItsOwn(e *agedEntry, d *tenant.Document) ([]string, error) {
	taken, err := heldByOthers(p.tx, e.Name, d)
	if !e.Restricted || err != nil {
		return taken, err
	}
	unproved, err := withheldHosts(p.tx, e.Name, d, false)
	return with(taken, unproved...), err
}

// resolve returns a release with its template applied. It passes over fields that only a
// newer control knows, since the stored text is what goes out unless something must be changed.
func (p *feedPage) resolve(r store.Release) (*tenant.Document, store.Content, error) {
	var document, template *tenant.Document
	content, err := p.tx.Content(r.Version)
	if err == nil {
		err = json.Unmarshal(content.Body, &document)
	}
	if r.Template != 0 && err == nil {
		var shared store.Content
		if shared, err = p.tx.Content(r.Template); err == nil {
			err = json.Unmarshal(shared.Body, &template)
		}
	}
	if err != nil {
		return nil, content, err
	}
	return document.Inherit(template), content, nil
}

// withPresentEgress returns aged with the lists that hold the present release's origins,
// and whether they differ from its own.
func withPresentEgress(aged, present *tenant.Document) (*tenant.Document, bool) {
	limitsOf := func(d *tenant.Document) tenant.Limits { return *cmp.Or(d.Limits, new(tenant.Limits)) }
	egressOf := func(d *tenant.Document) tenant.Egress { return *cmp.Or(d.Egress, new(tenant.Egress)) }
	limits, egress, newLimits, newEgress := limitsOf(aged), egressOf(aged), limitsOf(present), egressOf(present)
	limits.Egress, limits.EgressAllow, limits.EgressDeny = newLimits.Egress, newLimits.EgressAllow, newLimits.EgressDeny
	egress.Allow, egress.Deny = newEgress.Allow, newEgress.Deny
	if reflect.DeepEqual(limits, limitsOf(aged)) && reflect.DeepEqual(egress, egressOf(aged)) {
		return aged, false
	}
	d := *aged
	d.Limits, d.Egress = &limits, &egress
	return &d, true
}

// withPresentCertificates returns aged with the certificates that the present release serves
// for the same hosts, and whether any differs from its own.
func (p *feedPage) withPresentCertificates(name string, aged, present *tenant.Document) (_ *tenant.Document, differs bool, err error) {
	d, before, now := *aged, domainsByHost(aged), domainsByHost(present)
	d.Domains = nil
	for _, host := range hostsOf(aged) {
		listed := before[host]
		own, pairs := pairsOf(listed), pairsOf(now[host])
		replaced := len(pairs) > 0 && !slices.Equal(pairs, own)
		// A certificate that was only taken away stays, like the rest of the release.
		if !replaced && len(own) > 0 && len(now[host]) > 0 && !reflect.DeepEqual(listed, now[host]) {
			if replaced, err = p.servesManaged(name, now[host]); err != nil {
				return nil, false, err
			}
		}
		if replaced {
			domain := tenant.Domain{Host: host, Certificates: pairs, Managed: outlineOf(now[host]).managed}
			for _, old := range listed {
				domain.TLS = cmp.Or(domain.TLS, old.TLS)
			}
			listed, differs = []tenant.Domain{domain}, true
		}
		d.Domains = append(d.Domains, listed...)
	}
	if !differs {
		return aged, false, nil
	}
	return &d, true, nil
}

// servesManaged reports whether a host, as a tenant lists it, has a valid managed certificate in use.
func (p *feedPage) servesManaged(name string, listed []tenant.Domain) (bool, error) {
	c, err := p.service.loadChoice(p.tx, name, listed, time.Now())
	if err == nil && c.unimported() {
		err = c.loadManaged(p.tx, listed[0].Host)
	}
	return err == nil && c.winner() == servesManaged && c.valid(c.managed), err
}
