package tenant

// Compression is how a route's responses are compressed.
type Compression struct {
	Enabled *bool `json:"enabled,omitempty" short:"true" doc:"Set to false to turn compression off."`
}
