package edge

type firewallService struct{}

// guarding is a call's.
type guarding struct{}

type guardScratch struct{}

func (s *Server) openFirewall() {}

func (c *call) forgetFirewall() {}
