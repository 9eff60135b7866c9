package edge

type (
	ruleService struct{}
	ruling      struct{}
	ruleScratch struct{}
)

func (s *Server) openRules() {}

func (s *Server) tasteRules(*Tenant, func()) error { return nil }
