package control

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// feedPage makes one stage's entries from one snapshot, and adds up their size.
// Documents go out as they were stored, so a control that is older than one of their
// fields cannot drop it.
type feedPage struct {
	wire.Feed
	tx    *store.Tx
	stage int
	size  int
}

func (s *Service) newPage(tx *store.Tx, stage int) (p *feedPage, err error) {
	head := tx.Counters().LastSeq
	p = &feedPage{tx: tx, stage: stage, Feed: wire.Feed{
		Format: wire.FeedFormat, Entries: []wire.Entry{}, Templates: map[string]json.RawMessage{},
		Next: head, Head: head, Bake: s.options.Bake, Soak: s.options.Soak,
	}}
	p.Log, err = tx.Epoch()
	return p, err
}

// flown reports whether the page's stage has been told to serve a tenant's flight.
func (p *feedPage) flown(t *store.Standing) bool { return t.Flight.Committed >= p.stage }

// serves reports whether the page's stage is to have a tenant at all.
func (p *feedPage) serves(t *store.Standing) bool {
	if p.flown(t) {
		return t.Flight.Live
	}
	return t.Served.Live
}

func (p *feedPage) add(e *store.Entry, brief bool) (err error) {
	entry := wire.Entry{Seq: e.Seq, Name: e.Name, Prepare: e.Prepare, Version: e.Number}
	release, live := e.Flight.Release, e.Flight.Live
	if !e.Prepare && !p.flown(&e.Standing) {
		release, live = e.Served.Release, e.Served.Live
		entry.Good, entry.Quarantined = live && release == e.Served.Good, e.Served.Quarantined
	}
	if entry.Release, err = p.tx.ReleaseName(release); err != nil {
		return err
	}
	// Only the stored version is sure to hold all its hosts.
	stored := release.Version == e.Head
	if entry.Brief = live && brief && stored; live && !entry.Brief {
		err = p.fill(&entry, release, stored)
	}
	p.Entries = append(p.Entries, entry)
	return err
}

// fill gives an entry its document, its template and its certificates.
func (p *feedPage) fill(entry *wire.Entry, release store.Release, stored bool) error {
	content, err := p.tx.Content(release.Version)
	if err != nil {
		return err
	}
	entry.Version, entry.Restricted, entry.Tenant = content.Number, content.Restricted, content.Body
	p.size += len(content.Body)
	if release.Template != 0 {
		if entry.Template, err = p.template(release.Template); err != nil {
			return err
		}
	}
	var outline struct {
		Domains []tenant.Domain `json:"domains"`
	}
	if err := json.Unmarshal(content.Body, &outline); err != nil {
		return fmt.Errorf("reading the stored tenant %q: %w", entry.Name, err)
	}
	document := &tenant.Document{Domains: outline.Domains}
	if !stored {
		if entry.Yields, err = heldByOthers(p.tx, entry.Name, document); err != nil {
			return err
		}
	}
	entry.Managed, err = p.managed(managedHosts(document))
	return err
}

// template puts a template's version on the page, and returns its key. It counts for
// each tenant, since each image will hold a copy.
func (p *feedPage) template(id uint64) (string, error) {
	key := strconv.FormatUint(id, 10)
	if p.Templates[key] == nil {
		content, err := p.tx.Content(id)
		if err != nil {
			return "", err
		}
		p.Templates[key] = content.Body
	}
	p.size += len(p.Templates[key])
	return key, nil
}

// heldByOthers returns, sorted, the hosts of a tenant's document that other tenants have claimed.
func heldByOthers(tx *store.Tx, name string, d *tenant.Document) (hosts []string, err error) {
	for _, host := range hostsOf(d) {
		holder, err := tx.Holder(host)
		if err != nil {
			return nil, err
		}
		if holder != "" && holder != name {
			hosts = append(hosts, host)
		}
	}
	return hosts, nil
}

func (p *feedPage) managed(hosts []string) (map[string]tenant.KeyPair, error) {
	if len(hosts) == 0 {
		return nil, nil
	}
	pairs := make(map[string]tenant.KeyPair, len(hosts))
	for _, host := range hosts {
		pair, found, err := p.tx.Certificate(host)
		if err != nil {
			return nil, err
		}
		if found {
			pairs[host] = pair
			p.size += len(pair.Cert) + len(pair.Key)
		}
	}
	return pairs, nil
}
