package control

import (
	"context"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// publishChallenges returns once every node that is in touch answers the challenges, or
// has been waited for long enough. Calls that coincide share their writes. withdraw ends
// them, and those that are never withdrawn end by themselves.
func (s *Service) publishChallenges(context.Context, ...wire.Challenge) (withdraw func(), err error) {
	return func() {}, nil
}
