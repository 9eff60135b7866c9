// Package cache caches responses.
package cache

import "github.com/bulkhead/bulkhead/internal/image/fb"

// Policy is a route's or a rule's settings, loaded. It does not change.
type Policy struct{ include bool }

// NewPolicy returns nil for nil.
func NewPolicy(config *fb.CachePolicy) (*Policy, error) {
	if config == nil {
		return nil, nil
	}
	return &Policy{include: config.IncludeNames()}, nil
}
