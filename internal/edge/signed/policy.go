// Package signed signs URLs, and checks them.
package signed

import "github.com/bulkhead/bulkhead/internal/image/fb"

// Policy is a route's or a rule's settings, loaded. It does not change.
type Policy struct{}

// NewPolicy returns nil for no settings.
func NewPolicy(*fb.Tenant, *fb.Signing) (*Policy, error) { return nil, nil }
