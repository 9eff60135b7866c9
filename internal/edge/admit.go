package edge

import "github.com/bulkhead/bulkhead/internal/edge/message"

// shares is a Server's part of fair sharing.
type shares struct{}

// admission is a call's.
type admission struct{}

// admit holds a request to its tenant's limits and share.
func (c *call) admit() *message.Failure { return nil }

// dismiss follows every request, admitted or not.
func (c *call) dismiss() {}
