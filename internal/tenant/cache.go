package tenant

// Cache is how a route's responses are cached.
type Cache struct {
	Enabled *bool `json:"enabled,omitempty" short:"true" doc:"Set to false to turn caching off."`
}
