package translate

import "github.com/bulkhead/bulkhead/internal/tenant"

func (t *translation) addressSets(*tenant.Document) {}
