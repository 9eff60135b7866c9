package control

import (
	"context"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// await calls look now and whenever the store has moved, until it reports true,
// wait has passed or control closes. None of the three is an error.
func (s *Service) await(ctx context.Context, wait time.Duration, look func() (bool, error)) error {
	timer := time.NewTimer(min(wait, wire.MaxWait))
	defer timer.Stop()
	for {
		// Taken before looking, so that a write in between is not missed.
		fired := s.store.Moved()
		if done, err := look(); done || err != nil {
			return err
		}
		select {
		case <-fired:
		case <-timer.C:
			return nil
		case <-s.closing:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
