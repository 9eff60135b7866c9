package tenant

// Cache is how a route's responses are cached.
type Cache struct {
	Enabled              *bool       `json:"enabled,omitempty" short:"true" doc:"Set to false to turn caching off."`
	Query                *CacheQuery `json:"query,omitempty" noun:"a query mode" doc:"Which query parameters tell responses apart: all, none, include or exclude. Default: all."`
	TTL                  *Duration   `json:"ttl,omitempty" range:"0s,8784h" doc:"The lifetime of a response, whatever the origin says. Default: the origin's."`
	DefaultTTL           *Duration   `json:"default_ttl,omitempty" range:"0s,8784h" doc:"The lifetime of a response to which the origin gives none. Default: a tenth of the time since its Last-Modified."`
	StaleWhileRevalidate Duration    `json:"stale_while_revalidate,omitempty" range:"0s,8784h" doc:"How long past its lifetime a response is served while it is refreshed, unless the origin says. Default: 0s."`
	StaleIfError         Duration    `json:"stale_if_error,omitempty" range:"0s,8784h" doc:"How long past its lifetime a response stands in for a failing origin, unless the origin says. Default: 0s."`
	ShareAuthorized      bool        `json:"share_authorized,omitempty" doc:"Shares the responses to requests with Authorization or a client certificate with every client of the route."`
	StripCookies         bool        `json:"strip_cookies,omitempty" doc:"Drops Set-Cookie from responses that could be cached without it, and caches them."`
	IgnoreClients        bool        `json:"ignore_client_directives,omitempty" doc:"Takes no notice of a request's Cache-Control, so that no client can force a trip to the origin."`
}

// CacheQuery says which query parameters are part of a response's key. One field is set.
type CacheQuery struct {
	Mode    string   `json:"mode,omitempty" short:"true" oneof:"all,none" doc:"Every parameter, or none."`
	Include []string `json:"include,omitzero" doc:"Only the parameters with these names."`
	Exclude []string `json:"exclude,omitzero" doc:"All parameters but those with these names."`
}
