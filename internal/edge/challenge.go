package edge

type certificateService struct{}

func (s *Server) openCertificates() {}

// challengeAnswer returns the body that a published challenge asks for, or nil.
func (c *call) challengeAnswer() []byte { return nil }
