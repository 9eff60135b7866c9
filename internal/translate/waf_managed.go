package translate

import (
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// tuning returns nil where there are no managed rules. It leaves m.Do to its caller.
func (t *translation) tuning(_ string, m *tenant.Managed) *fb.ManagedT {
	if m == nil || m.RuleSet == "none" {
		return nil
	}
	out := &fb.ManagedT{BodyLimit: 128 << 10, BlocksOversize: m.Oversize == "block", Responses: m.Responses}
	if m.BodyLimit != nil {
		out.BodyLimit = int32(*m.BodyLimit)
	}
	return out
}
