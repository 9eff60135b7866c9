package control

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// feedPage makes one stage's entries from one snapshot, and adds up their size.
// Documents go out as they were stored, so a control that is older than one of their
// fields cannot drop it.
type feedPage struct {
	wire.Feed
	service *Service
	tx      *store.Tx
	stage   int
	size    int
}

func (s *Service) newPage(tx *store.Tx, stage int) (p *feedPage, err error) {
	head := tx.Counters().LastSeq
	p = &feedPage{service: s, tx: tx, stage: stage, Feed: wire.Feed{
		Format: wire.FeedFormat, Entries: []wire.Entry{}, Templates: map[string]json.RawMessage{},
		Next: head, Head: head, Bake: s.options.Bake, Soak: s.options.Soak,
	}}
	if p.Seed, err = tx.Secret(seedSecret); err == nil {
		p.Log, err = tx.Epoch()
	}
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
	} else {
		// Its certificates may have changed since nodes prepared it.
		entry.Rolling, brief = true, brief && !e.Flight.Renewed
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
	if entry.Life, err = p.tx.Life(entry.Name, content.Number); err != nil {
		return err
	}
	if entry.Lineage, err = p.tx.Lineage(entry.Name, content.Number); err != nil {
		return err
	}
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
	if content.Restricted {
		if entry.Withheld, err = withheldHosts(p.tx, entry.Name, document, stored); err != nil {
			return err
		}
		entry.Yields = with(entry.Yields, entry.Withheld...)
	}
	return p.certify(entry, document)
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

// certify gives an entry the pairs that are to serve in place of what its document has.
func (p *feedPage) certify(entry *wire.Entry, document *tenant.Document) error {
	byHost, kept, now := domainsByHost(document), keptPairs{}, time.Now()
	for _, host := range without(hostsOf(document), entry.Withheld) {
		c, err := p.service.loadChoice(p.tx, entry.Name, byHost[host], now)
		if err != nil {
			return err
		}
		var pair tenant.KeyPair
		winner := c.winner()
		switch {
		case winner == servesManaged, c.unimported():
			pair, _, err = p.tx.Certificate(host)
		case winner == servesKept:
			pair, err = kept.of(p.tx, host, c.kept.Version)
		}
		if err != nil {
			return err
		}
		if winner == servesNone && pair.Cert == "" && c.ordered {
			entry.Awaiting = append(entry.Awaiting, host)
		}
		if pair.Cert != "" {
			if entry.Managed == nil {
				entry.Managed = map[string]tenant.KeyPair{}
			}
			entry.Managed[host] = pair
			p.size += len(pair.Cert) + len(pair.Key)
		}
	}
	return nil
}
