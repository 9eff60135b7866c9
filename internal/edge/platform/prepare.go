// Package platform holds the data that every tenant shares: GeoIP, reputation, bots and rules.
package platform

import (
	"errors"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// Prepared is a file of platform data in the form that workers use.
type Prepared struct {
	Bytes []byte
	// Entries counts its networks, addresses, bots or rules. With none, it is empty.
	Entries int
	// Summary says in a line what it is.
	Summary string
}

// Prepare checks all of a file and compiles it. A bad line gives a *wire.LineError.
func Prepare(wire.DataKind, []byte) (*Prepared, error) { return nil, errors.ErrUnsupported }
