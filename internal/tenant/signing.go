package tenant

// Signing is how a route's URLs must be signed.
type Signing struct {
	Enabled *bool `json:"enabled,omitempty" short:"true" doc:"Set to false to turn the check off."`
}

// SigningKey is a secret that signs URLs.
type SigningKey struct {
	ID string `json:"id" doc:"The name by which a URL says which key signed it."`
}
