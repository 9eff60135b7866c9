// Package cache answers requests from stored responses, and stores what origins say.
//
// A response is shared only where package spec allows it. Whatever goes wrong with the
// depot costs a trip to the origin, and no client gets bytes of two versions, or a part
// of a body as if it were the whole. A fetch runs apart from the request that began it,
// so no client can slow or break it for another.
package cache

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/cache/spec"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/match"
)

// Policy is a route's or a rule's settings, loaded. It does not change.
type Policy struct {
	spec.Overrides
	// With include, the key has only the query parameters that names and variables
	// list, and without it all but those.
	include   bool
	names     [][]byte
	variables []*match.Text

	shareAuthorized, stripCookies, obeyClients bool
	// print differs between policies that could store different things under one key.
	print [8]byte
}

// NewPolicy returns nil for nil.
func NewPolicy(config *fb.CachePolicy) (*Policy, error) {
	if config == nil {
		return nil, nil //nolint:nilnil // caching is off
	}
	p := &Policy{
		Overrides: spec.Overrides{
			TTL: seconds(config.Ttl()), DefaultTTL: seconds(config.DefaultTtl()),
			WhileRevalidate: seconds(config.StaleWhileRevalidate()), IfError: seconds(config.StaleIfError()),
		},
		include: config.IncludeNames(), shareAuthorized: config.ShareAuthorized(), stripCookies: config.StripCookies(),
		obeyClients: !config.IgnoreClientDirectives(),
	}
	described := fmt.Append(nil, p.include, p.shareAuthorized, p.stripCookies)
	for i := range config.NamesLength() {
		described = fmt.Appendf(described, "%q", config.Names(i))
		text, err := match.ParseText(string(config.Names(i)), match.InHeader)
		if err != nil {
			return nil, err
		}
		if name, constant := text.Constant(); constant {
			p.names = append(p.names, name)
		} else {
			p.variables = append(p.variables, text)
		}
	}
	sum := sha256.Sum256(described)
	p.print = [8]byte(sum[:])
	return p, nil
}

// seconds rounds up, so that no short lifetime becomes none.
func seconds(nanoseconds int64) spec.Seconds {
	if nanoseconds < 0 {
		return spec.Unset
	}
	return spec.Seconds((min(time.Duration(nanoseconds), time.Duration(spec.MaxLifetime)*time.Second) + time.Second - 1) / time.Second)
}

// UsesVariables reports whether an Exchange under this policy needs a Subject.
func (p *Policy) UsesVariables() bool { return len(p.variables) > 0 }

// Equal reports whether two policies are the same. other may be nil.
func (p *Policy) Equal(other *Policy) bool {
	return other != nil && p.print == other.print && p.Overrides == other.Overrides && p.obeyClients == other.obeyClients
}

// admits reports whether a response may pass between the cache and a request.
func (p *Policy) admits(terms *spec.Terms, authorized bool) bool {
	return !authorized || terms.Public || p.shareAuthorized
}
