package translate

import (
	"strings"

	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/match"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// Limits of a cache's query mode.
const (
	maxQueryNames = 100
	maxQueryName  = 256
)

// cachePolicy returns nil where caching is off.
func (t *translation) cachePolicy(path string, cache *tenant.Cache) *fb.CachePolicyT {
	if cache == nil {
		return nil
	}
	t.report(tenant.OutOfRange(path, cache))
	out := &fb.CachePolicyT{
		Ttl: lifetime(cache.TTL), DefaultTtl: lifetime(cache.DefaultTTL),
		StaleWhileRevalidate: int64(cache.StaleWhileRevalidate), StaleIfError: int64(cache.StaleIfError),
		ShareAuthorized: cache.ShareAuthorized, StripCookies: cache.StripCookies, IgnoreClientDirectives: cache.IgnoreClients,
	}
	if cache.TTL != nil && cache.DefaultTTL != nil {
		t.fail(path+".default_ttl", `"ttl" applies to every response, so "default_ttl" never would; remove one of them`)
	}
	if cache.Query != nil {
		t.cacheQuery(path+".query", cache.Query, out)
	}
	if cache.Enabled != nil && !*cache.Enabled {
		return nil
	}
	t.grow(0)
	return out
}

func lifetime(set *tenant.Duration) int64 {
	if set == nil {
		return -1
	}
	return int64(*set)
}

func (t *translation) cacheQuery(path string, query *tenant.CacheQuery, out *fb.CachePolicyT) {
	switch mode := strings.ToLower(query.Mode); {
	case query.Include != nil && query.Exclude != nil, mode != "" && (query.Include != nil || query.Exclude != nil):
		t.fail(path, "query has several modes; keep one of all, none, include and exclude")
	case query.Include != nil:
		out.IncludeNames, out.Names = true, t.queryNames(path+".include", query.Include)
	case query.Exclude != nil:
		out.Names = t.queryNames(path+".exclude", query.Exclude)
	case mode == "none":
		out.IncludeNames = true
	case mode != "all" && mode != "":
		t.fail(path, "%s is not a query mode; write all, none, {include: [NAME]} or {exclude: [NAME]}", tenant.Quote(query.Mode))
	}
}

func (t *translation) queryNames(path string, names []string) []string {
	if len(names) > maxQueryNames {
		t.fail(path, "there are %d parameters, and the list may have %d; name the others with the opposite mode", len(names), maxQueryNames)
		return nil
	}
	for i, name := range names {
		at := tenant.IndexPath(path, i)
		if name == "" || len(name) > maxQueryName || strings.ContainsAny(name, "&=") {
			t.fail(at, "%s is not the name of a query parameter; write one name of up to %d bytes, with no & or =", tenant.Quote(name), maxQueryName)
		} else if text := t.text(at, name, match.InHeader); text != nil && text.UsesResponse() {
			t.fail(at, "%s has a variable of the response, which comes after the key is needed; use one of the request", tenant.Quote(name))
		}
		t.grow(len(name))
	}
	return names
}
