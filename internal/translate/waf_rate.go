package translate

import (
	"cmp"
	"time"

	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// rate returns nil for a rule that has none.
func (t *translation) rate(path string, r *tenant.Rate) *fb.RateT {
	if r == nil {
		return nil
	}
	t.report(tenant.OutOfRange(path, r))
	return &fb.RateT{Limit: uint32(r.Limit), Per: int64(cmp.Or(time.Duration(r.Per), time.Minute))}
}
