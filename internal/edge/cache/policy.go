// Package cache caches responses.
package cache

import "github.com/bulkhead/bulkhead/internal/image/fb"

// Policy is a route's or a rule's settings, loaded. It does not change.
type Policy struct{}

// NewPolicy returns nil for nil.
func NewPolicy(*fb.CachePolicy) (*Policy, error) { return nil, nil }
