package control

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/issuance"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// textPatience outlasts a DNS server that has frozen and still counts as live.
const textPatience = 2 * wire.DNSServerTimeout

// publishText returns once every live DNS server of the record's zone answers with it, until
// withdraw is called. One that is never withdrawn ends by itself.
func (s *Service) publishText(ctx context.Context, record wire.TextRecord) (withdraw func(), err error) {
	var seq uint64
	batch := s.writeNotice(func(tx *store.Tx) (err error) {
		seq, err = tx.AddText(record, s.now())
		return err
	})
	if err := batch.wait(ctx); err != nil {
		return nil, err
	}
	withdraw = sync.OnceFunc(func() { s.writeNotice(func(tx *store.Tx) error { return tx.RemoveText(seq) }) })
	if err := s.awaitText(ctx, record.Name, seq); err != nil {
		// If control is stopping, the CA may be validating an order that was taken up again.
		if !errors.Is(err, context.Canceled) {
			withdraw()
		}
		return nil, err
	}
	return withdraw, nil
}

func (s *Service) awaitText(ctx context.Context, name string, seq uint64) error {
	deadline := time.Now().Add(textPatience)
	for pause := 4 * firstLook; pace.Sleep(ctx, pause); pause = min(pause+pause/2, time.Second) {
		var live, have int
		err := s.store.Read(ctx, func(tx *store.Tx) error {
			zones, err := tx.Zones(s.now())
			if err == nil {
				live, have, err = tx.DNSUptake(issuance.ZoneOf(name, zones), seq, s.now())
			}
			return err
		})
		if err != nil || live > 0 && have == live {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %v, %d of %d live DNS servers have the TXT record at %s; `bulkhead status` lists them", textPatience, have, live, name)
		}
	}
	return ctx.Err()
}
