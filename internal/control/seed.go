package control

import (
	"context"
	"crypto/rand"

	"github.com/bulkhead/bulkhead/internal/control/store"
)

// seedSecret holds wire.Feed.Seed. It is read for each use, since a restore can replace it.
const seedSecret = "seed"

// plantSeed gives the store a seed, unless it has one.
func (s *Service) plantSeed(ctx context.Context) error {
	return s.store.Write(ctx, func(tx *store.Tx) error {
		if seed, err := tx.Secret(seedSecret); seed != nil || err != nil {
			return err
		}
		seed := make([]byte, 32)
		_, _ = rand.Read(seed) // It never fails.
		return tx.SetSecret(seedSecret, seed)
	})
}
