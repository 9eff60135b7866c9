package control

import (
	"context"
	"encoding/json"
	"strconv"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// A page of the feed ends at feedPageItems entries, or with the entry that takes
// it past feedPageBytes.
const (
	feedPageItems = 512
	feedPageBytes = 1 << 20
)

// Feed returns the page of the change log after a position, waiting up to wait
// for there to be one or for control to settle. A position that the store cannot
// vouch for is answered at once, from the start.
func (s *Service) Feed(ctx context.Context, log string, after uint64, wait time.Duration) (wire.Feed, error) {
	var feed wire.Feed
	// Control may have settled between two requests, which is news to the caller too.
	wasSettled := s.settled.Load() && !s.toldUnsettled.Load()
	err := s.await(ctx, wait, func() (bool, error) {
		// Settled is read before the snapshot, so Head covers the whole first pass.
		feed = wire.Feed{Format: wire.FeedFormat, Entries: []wire.Entry{}, Settled: s.settled.Load()}
		err := s.store.Read(ctx, func(tx *store.Tx) error { return fillPage(tx, &feed, log, after) })
		if feed.Next = feed.Head; len(feed.Entries) > 0 {
			feed.Next = feed.Entries[len(feed.Entries)-1].Seq
		}
		return len(feed.Entries) > 0 || feed.Replay || feed.Settled != wasSettled, err
	})
	if err == nil {
		s.toldUnsettled.Store(!feed.Settled)
	}
	return feed, err
}

func fillPage(tx *store.Tx, feed *wire.Feed, log string, after uint64) (err error) {
	if feed.Head, err = tx.LogHead(); err != nil {
		return err
	}
	if feed.Log, err = tx.Epoch(); err != nil {
		return err
	}
	vouched, err := tx.Vouches(log, after)
	if err != nil {
		return err
	}
	if feed.Replay = !vouched; feed.Replay {
		after = 0
	}
	page := feedPage{tx: tx, templates: templateCache{}}
	return tx.Entries(after, feedPageItems, func(stored store.Entry) (bool, error) {
		entry, err := page.entry(stored)
		feed.Entries = append(feed.Entries, entry)
		return page.size < feedPageBytes, err
	})
}

// feedPage makes entries from one snapshot, and adds up their size.
type feedPage struct {
	tx        *store.Tx
	templates templateCache
	size      int
}

func (p *feedPage) entry(stored store.Entry) (entry wire.Entry, err error) {
	entry = wire.Entry{Seq: stored.Seq, Name: stored.Name, Version: stored.Version}
	entry.Release = strconv.FormatUint(stored.Seq, 10)
	document, err := decode(stored.Body)
	if document == nil {
		return entry, err
	}
	p.size += len(stored.Body)
	if from := document.From; from != "" {
		template, cached := p.templates[from]
		if !cached {
			if template, err = p.templates.load(p.tx, from); err != nil {
				return entry, err
			}
		}
		document = inherit(document, template.document)
		p.size += template.size
	}
	entry.Tenant, _ = json.Marshal(document)
	entry.Managed, err = p.managed(managedHosts(document))
	return entry, err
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
