package control

import (
	"context"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// agedFeed is Feed for a standby node.
func (s *Service) agedFeed(ctx context.Context, request wire.FeedRequest) (feed wire.Feed, err error) {
	if err := s.admitDelay(ctx, request.Standby); err != nil {
		return feed, err
	}
	err = s.await(ctx, request.Wait, func() (bool, error) {
		err := s.store.Read(ctx, func(tx *store.Tx) (err error) {
			feed, err = s.page(tx, request)
			return err
		})
		return feed.Next != request.After || feed.Replay || feed.Mandates != nil, err
	})
	return feed, err
}

// standBy makes the page one for the standby nodes of a delay, and returns their log. That is
// nil if a restore has just removed it.
func (p *feedPage) standBy(delay time.Duration) (*store.Delay, error) {
	state, err := p.tx.Standby()
	log := state.Delay(delay)
	p.Standby, p.Settled = delay, log != nil && !log.Filling && p.service.firstPass.done.Load()
	return log, err
}

// readAged fills the page from a delay's log, whose entries are all whole.
func (p *feedPage) readAged(delay time.Duration, after uint64) error {
	log, err := p.standBy(delay)
	if log == nil {
		p.Next = after
		return err
	}
	// The position is in an earlier log of this delay, which was removed with its last node.
	if after != 0 && after < log.Since {
		after, p.Replay = 0, true
	}
	rows, err := p.tx.AgedAfter(delay, after, feedPageItems)
	if len(rows) == feedPageItems {
		p.Next = rows[feedPageItems-1].Seq
	}
	for i := 0; i < len(rows) && err == nil; i++ {
		if p.size >= feedPageBytes {
			p.Next = rows[i].Seq - 1
			break
		}
		var e agedEntry
		e, err = p.agedEntry(&rows[i])
		e.Seq = rows[i].Seq
		p.Entries = append(p.Entries, e.Entry)
	}
	return err
}

// runAged is run for a standby node. Its log is short, so no tenant needs a head start.
func (f *search) runAged(request wire.Lookup) error {
	tx, delay := f.page.tx, request.Standby
	if _, err := f.page.standBy(delay); err != nil {
		return err
	}
	var rows []store.Aged
	for _, host := range request.Hosts {
		_, parent, _ := strings.Cut(host, ".")
		for _, claim := range []string{host, "*." + parent} {
			found, err := tx.AgedWithHost(delay, claim)
			if err != nil {
				return err
			}
			rows = append(rows, found...)
		}
	}
	for _, name := range request.Names {
		row, err := tx.Aged(delay, name)
		if err != nil {
			return err
		}
		rows = append(rows, row)
	}
	for i := range rows {
		if f.seen[rows[i].Name] {
			continue
		}
		e, err := f.page.agedEntry(&rows[i])
		if err != nil {
			return err
		}
		if f.seen[e.Name] = true; !e.Deletes() {
			f.page.Entries = append(f.page.Entries, e.Entry)
		}
	}
	return nil
}
