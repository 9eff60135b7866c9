// Package addrset holds large sets of addresses in a form that is searched in place.
package addrset

import (
	"errors"
	"net/netip"
)

// Set is a compiled set. It is safe for concurrent use.
type Set struct{}

// Compile reads a list as feeds publish it. A bad line gives a *wire.LineError.
func Compile([]byte) (compiled []byte, entries int, err error) { return nil, 0, errors.ErrUnsupported }

// Open returns the set in compiled, which it keeps and does not read through.
func Open([]byte) (*Set, error) { return nil, errors.ErrUnsupported }

// Contains reports whether the set has the address. It keeps nothing of the set's bytes.
func (*Set) Contains(netip.Addr) bool { return false }
