package translate

import "github.com/bulkhead/bulkhead/internal/tenant"

func (t *translation) egressLists(*tenant.Document) {}
