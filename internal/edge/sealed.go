package edge

import (
	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/image"
)

// Sealed returns a tenant that can only complete handshakes, so that a client over
// TLS learns why it is refused. A Directory gives it out with a failure, and does
// not start it.
func Sealed(img *image.Image) *Tenant {
	name := string(img.Name())
	return &Tenant{name: name, packed: board.NewName(name), image: img, policed: img.TlsPoliciesLength() > 0}
}
