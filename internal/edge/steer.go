package edge

// course is a session's part of steering.
type course struct{}

// leaves reports whether a plain connection is to go back to ingress with the request
// that it has brought. tenant is nil where there is none.
func (s *session) leaves(*Tenant) bool { return false }

// steer asks a TLS connection to leave after this request, if it is better off elsewhere.
func (c *call) steer() {}
