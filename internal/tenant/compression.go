package tenant

// Compression is how a route's responses are compressed.
type Compression struct {
	Enabled   *bool    `json:"enabled,omitempty" short:"true" doc:"Set to false to turn compression off."`
	Encodings []string `json:"encodings,omitzero" oneof:"zstd,br,gzip" doc:"The encodings on offer, most preferred first. Default: zstd, br, gzip."`
	Types     []string `json:"types,omitzero" doc:"The media types to compress, such as text/css, text/* or *+json. Default: the usual text, script, data and font types."`
	MinSize   *Size    `json:"min_size,omitempty" doc:"The smallest body to compress. Default: 1KiB."`
	MaxSize   Size     `json:"max_size,omitempty" doc:"The largest body to compress, where its length is known. Default: 64MiB."`
}
