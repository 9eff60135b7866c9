package image

import "github.com/bulkhead/bulkhead/internal/image/fb"

// cachePolicy takes nil for none.
func (v *verifier) cachePolicy(policy *fb.CachePolicy) {
	if policy == nil {
		return
	}
	v.each(policy.NamesLength(), func(i int) { require(len(policy.Names(i)) > 0, "a query parameter with no name") })
	require(policy.StaleWhileRevalidate() >= 0 && policy.StaleIfError() >= 0, "a negative time to serve stale")
	policy.IncludeNames()
	policy.Ttl()
	policy.DefaultTtl()
	policy.ShareAuthorized()
	policy.StripCookies()
	policy.IgnoreClientDirectives()
}
