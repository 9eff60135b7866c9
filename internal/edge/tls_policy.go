package edge

import (
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/image/fb"
)

// meetTLSPolicy may be called twice for a request.
func (c *call) meetTLSPolicy(*fb.Domain) *message.Failure { return nil }

func setHSTS(*message.Response, []byte) {}

func (s *Server) tasteTLSPolicies(*Tenant, func()) error { return nil }

// vetting is a call's.
type vetting struct{}

func (c *call) findTLSPolicy() {}

// certified reports whether the request came with a client certificate.
func (c *call) certified() bool { return false }
