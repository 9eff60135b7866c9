package control

import (
	"context"
	"strings"

	"github.com/bulkhead/bulkhead/internal/control/rollout"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Lookup returns tenants as a stage is to serve them, out of the log's order.
func (s *Service) Lookup(ctx context.Context, request wire.Lookup) (wire.LookupResult, error) {
	if max(len(request.Names)+len(request.Hosts), request.Recent) > wire.MaxLookups || min(request.Recent, request.Skip) < 0 {
		return wire.LookupResult{}, refuse(Invalid, "names", "a look-up takes up to %d tenants; ask for fewer at a time", wire.MaxLookups)
	}
	if err := s.admitDelay(ctx, request.Standby); err != nil {
		return wire.LookupResult{}, err
	}
	var found search
	err := s.store.Read(ctx, func(tx *store.Tx) (err error) {
		if found.page, err = s.newPage(tx, request.Stage); err != nil {
			return err
		}
		return found.run(request)
	})
	if err != nil {
		return wire.LookupResult{}, err
	}
	if len(found.awaited) > 0 {
		err = s.roll(ctx, func(_ *store.Tx, pass *rollout.Pass) (err error) {
			for i := 0; i < len(found.awaited) && err == nil; i++ {
				err = pass.Expedite(found.awaited[i])
			}
			return err
		})
	}
	return wire.LookupResult{Feed: found.page.Feed, Coming: found.coming}, err
}

// search is one look-up.
type search struct {
	page *feedPage
	seen map[string]bool
	// coming are the hosts, and awaited their tenants, that have yet to reach the stage.
	coming, awaited []string
}

func (f *search) run(request wire.Lookup) error {
	tx := f.page.tx
	if f.seen = (map[string]bool{}); request.Standby != 0 {
		return f.runAged(request)
	}
	for _, host := range request.Hosts {
		if err := f.host(host); err != nil {
			return err
		}
	}
	for _, name := range request.Names {
		if _, err := f.name(name); err != nil {
			return err
		}
	}
	recent, err := tx.Recent(request.Skip, request.Recent)
	for i := 0; i < len(recent) && err == nil && f.page.size < 8*feedPageBytes; i++ {
		err = f.add(recent[i])
	}
	return err
}

// host adds whoever may serve a host in the stage: the holders of it and of its
// wildcard, and those who are giving either up.
func (f *search) host(host string) error {
	tx, served := f.page.tx, false
	_, parent, _ := strings.Cut(host, ".")
	for _, claim := range []string{host, "*." + parent} {
		vacater, err := tx.Vacater(claim)
		if err == nil {
			_, err = f.name(vacater)
		}
		if err != nil {
			return err
		}
		holder, err := tx.Holder(claim)
		if err != nil {
			return err
		}
		t, err := f.name(holder)
		if err != nil {
			return err
		}
		if t.Name != "" && !served && t.Flight.Live && t.Flight.Version != t.Served.Version && !f.page.flown(&t) {
			f.coming, f.awaited = append(f.coming, host), append(f.awaited, t.Name)
		}
		served = served || t.Name != ""
	}
	return nil
}

func (f *search) name(name string) (store.Standing, error) {
	if name == "" {
		return store.Standing{}, nil
	}
	t, err := f.page.tx.Standing(name)
	if err != nil || t.Name == "" {
		return t, err
	}
	return t, f.add(t)
}

func (f *search) add(t store.Standing) error {
	if f.seen[t.Name] || !f.page.serves(&t) {
		return nil
	}
	f.seen[t.Name] = true
	return f.page.add(&store.Entry{Standing: t}, false)
}
