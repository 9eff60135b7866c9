package translate

import "github.com/bulkhead/bulkhead/internal/tenant"

type firewallState struct{}

func (t *translation) firewalls(*tenant.Document) {}
