package translate

import (
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

type matchState struct{}

func (t *translation) conditions(string, []tenant.Condition) []*fb.ConditionT { return nil }
