package edge

import (
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/image/fb"
)

// meetTLSPolicy may be called twice for a request.
func (c *call) meetTLSPolicy(*fb.Domain) *message.Failure { return nil }

func setHSTS(*message.Response, []byte) {}

func (s *Server) tasteTLSPolicies(*Tenant, func()) error { return nil }
