package board

import (
	"bytes"
	"encoding/binary"
	"sync/atomic"
)

// Name is a tenant's name in the form that the board holds.
type Name [8]uint64

// NewName packs a name of up to 64 bytes.
func NewName(tenant string) (packed Name) {
	var text [64]byte
	copy(text[:], tenant)
	for i := range packed {
		packed[i] = binary.LittleEndian.Uint64(text[8*i:])
	}
	return packed
}

func (n Name) String() string {
	var text []byte
	for _, word := range n {
		text = binary.LittleEndian.AppendUint64(text, word)
	}
	return string(bytes.TrimRight(text, "\x00"))
}

// sharedName is a Name that one process writes while others read. A reader can
// see parts of two names, and must have its own way to tell.
type sharedName [8]atomic.Uint64

func (s *sharedName) store(name *Name) {
	for i, word := range name {
		if s[i].Load() != word { // most are the same, and a load is far cheaper
			s[i].Store(word)
		}
	}
}

func (s *sharedName) load() (name Name) {
	for i := range name {
		name[i] = s[i].Load()
	}
	return name
}
