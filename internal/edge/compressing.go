package edge

type (
	compressionService struct{}
	compressing        struct{}
)

func (s *Server) openCompression() {}

// compress puts compression in front of c.out.
func (c *call) compress() {}

func (s *Server) tasteCompression(*Tenant, func()) error { return nil }
