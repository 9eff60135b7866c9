package image

import "github.com/bulkhead/bulkhead/internal/image/fb"

func (v *verifier) managed(m *fb.Managed) {
	require(m.BodyLimit() >= 0, "a body limit out of range")
	m.BlocksOversize()
	m.Responses()
}
