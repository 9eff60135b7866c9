// Package bots tells bots by their user agents, and verifies the good ones by address.
package bots

import (
	"errors"
	"net/netip"
)

// Class is a kind of client.
type Class uint8

// The classes.
const (
	None Class = iota
	Good
	Bad
	Unknown
)

// List is a compiled list. It is safe for concurrent use.
type List struct{}

// Compile reads a list of bots. A bad line gives a *wire.LineError.
func Compile([]byte) (compiled []byte, entries int, err error) { return nil, 0, errors.ErrUnsupported }

// Open returns the list in compiled, which it keeps.
func Open([]byte) (*List, error) { return nil, errors.ErrUnsupported }

// Classify returns a client's class and name. The name is not part of the list's bytes.
func (*List) Classify([]byte, netip.Addr) (Class, string) { return None, "" }

// ClassNames has the name of each Class.
var ClassNames = [...]string{"none", "good", "bad", "unknown"}

func (c Class) String() string { return ClassNames[c] }

// Builtin returns the list that a node has until it is given one.
func Builtin() *List { return nil }
