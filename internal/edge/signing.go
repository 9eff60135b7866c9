package edge

import "github.com/bulkhead/bulkhead/internal/edge/message"

func (c *call) checkSignature() *message.Failure { return nil }

func (s *Server) tasteSigning(*Tenant, func()) error { return nil }
