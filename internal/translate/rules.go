package translate

import (
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

type ruleState struct{ derivedGroups []*fb.GroupT }

func (t *translation) ruleSets(*tenant.Document) {}

func (t *translation) routeRules(string, *tenant.Route, *tenant.Document) []uint32 { return nil }
