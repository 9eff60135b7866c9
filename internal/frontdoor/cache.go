package frontdoor

import (
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/lazy"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

const (
	// usualLifetime is the middle of the one to three days for which Front Door keeps what has no lifetime.
	usualLifetime   = tenant.Duration(48 * time.Hour)
	longestLifetime = 366 * 24 * time.Hour
)

// newCache behaves as Front Door's cache does.
func newCache() *tenant.Cache {
	return &tenant.Cache{DefaultTTL: new(usualLifetime), StripCookies: true, IgnoreClients: true}
}

func newCompression() *tenant.Compression {
	return &tenant.Compression{Encodings: []string{"br", "gzip"}, MaxSize: 8 << 20}
}

func routeCache(route *property) (*tenant.Cache, *tenant.Compression) {
	p := route.get("cacheConfiguration")
	if !p.present() {
		// The first API has these settings on the route itself.
		p = route
		if behavior := p.get("queryStringCachingBehavior"); !behavior.present() || strings.EqualFold(behavior.word(), "NotSet") {
			p.ignore("compressionSettings") // which needs caching
			return nil, nil
		}
		if version := p.owner.declared.Body.Get("apiVersion"); version.Text() >= "2021" {
			p.ignore("compressionSettings")
			p.get("queryStringCachingBehavior").note(Lost, "does not cache: in API version %s, cache settings count only under cacheConfiguration", version)
			return nil, nil
		}
	}
	var cache *tenant.Cache
	// A cache with the wrong key would give one client's response to another.
	if !p.get("queryStringCachingBehavior").attempt(Lost, "its cache", func() { cache = keyedCache(p, "queryStringCachingBehavior") }) {
		cache = nil
	}
	settings := p.get("compressionSettings")
	if !settings.get("isCompressionEnabled").on(false) {
		settings.skip()
		return cache, nil
	}
	compression, types := newCompression(), settings.get("contentTypesToCompress")
	for _, item := range types.list() {
		compression.Types = append(compression.Types, strings.TrimSpace(item.word()))
	}
	if !types.accepts(tenant.Document{Routes: []tenant.Route{{Compress: compression}}}) {
		compression.Types = nil
	}
	return cache, compression
}

// keyedCache reads which query parameters are in the key, from the field named behavior.
func keyedCache(p *property, behavior string) *tenant.Cache {
	var names []string
	for name := range strings.SplitSeq(p.get("queryParameters").word(), ",") {
		if name = strings.TrimSpace(name); name != "" {
			names = append(names, name)
		}
	}
	cache := newCache()
	switch mode := p.get(behavior).choice("IgnoreQueryString", "UseQueryString", "IgnoreSpecifiedQueryStrings", "IncludeSpecifiedQueryStrings",
		"ExcludeAll", "IncludeAll", "Exclude", "Include"); mode {
	case "UseQueryString", "IncludeAll":
	case "IgnoreSpecifiedQueryStrings", "Exclude":
		if names != nil {
			cache.Query = &tenant.CacheQuery{Exclude: names}
		}
	default:
		if cache.Query = (&tenant.CacheQuery{Mode: "none"}); names != nil && strings.HasPrefix(mode, "Include") {
			cache.Query = &tenant.CacheQuery{Include: names}
		}
	}
	if parameters := p.get("queryParameters"); cache.Query != nil && cache.Query.Mode == "" && strings.Contains(parameters.word(), "{") {
		parameters.note(Differs, "has the whole query in its cache key, since the names in a key cannot be variables")
		cache.Query = nil
	}
	p.get("queryParameters").accepts(tenant.Document{Routes: []tenant.Route{{Cache: cache}}})
	return cache
}

// setLifetime reads cacheBehavior and cacheDuration.
func setLifetime(cache *tenant.Cache, p *property) {
	duration := p.get("cacheDuration")
	switch p.get("cacheBehavior").choice("HonorOrigin", "OverrideAlways", "OverrideIfOriginMissing", "Override", "SetIfMissing", "BypassCache") {
	case "OverrideAlways", "Override":
		cache.TTL, cache.DefaultTTL = lifetime(duration), nil
	case "OverrideIfOriginMissing", "SetIfMissing":
		cache.TTL, cache.DefaultTTL = nil, lifetime(duration)
	case "BypassCache":
		*cache = tenant.Cache{Enabled: new(false)}
	}
	duration.skip()
}

var timeSpan = lazy.Regexp(`^(?:(\d{1,4})\.)?(\d{1,4}):(\d\d?):(\d\d?)(?:\.\d+)?$`)

func lifetime(p *property) *tenant.Duration {
	parts := timeSpan().FindStringSubmatch(p.word())
	if parts == nil {
		p.fail("is %s, and not a duration such as 1.12:00:00", p.value)
		return nil
	}
	var total time.Duration
	for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second} {
		n, _ := strconv.Atoi(parts[i+1]) // which is 0 for no days
		total += time.Duration(n) * unit
	}
	return new(tenant.Duration(min(total, longestLifetime)))
}
