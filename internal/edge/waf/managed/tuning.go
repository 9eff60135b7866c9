package managed

import "github.com/bulkhead/bulkhead/internal/image/fb"

// Tuning is how one tenant uses a Set, of any version. It is safe for concurrent use.
type Tuning struct {
	// BodyLimit is how many bytes of a request's body are inspected.
	BodyLimit int
	// BlocksOversize says that a longer body is an offence.
	BlocksOversize bool
	// Responses says that responses are inspected too.
	Responses bool
}

// NewTuning loads one of a tenant's tunings, and tells grew the bytes that it comes to hold.
func NewTuning(_ *fb.Tenant, source *fb.Managed, _ func(bytes int)) (*Tuning, error) {
	return &Tuning{BodyLimit: int(source.BodyLimit()), BlocksOversize: source.BlocksOversize(), Responses: source.Responses()}, nil
}
