package node

import (
	"os"
	"strconv"
	"unsafe"
)

// SpareIndex is the last argument of a spare. It is zero, with room for the role and
// the index that the process may come to have.
const SpareIndex = "00000"

// claimTitle takes a spare's last two arguments from os.Args, and returns their memory,
// which is where ps reads them.
func claimTitle() (title []byte) {
	n := len(os.Args)
	if n < 2 || os.Args[n-1] != SpareIndex {
		return nil
	}
	role, index := os.Args[n-2], os.Args[n-1]
	if start := unsafe.StringData(role); unsafe.Add(unsafe.Pointer(start), len(role)+1) == unsafe.Pointer(unsafe.StringData(index)) {
		os.Args, title = os.Args[:n-2], unsafe.Slice(start, len(role)+1+len(index))
	}
	return title
}

// Retitle has ps show the role and the index that a spare has now.
func (c *Child) Retitle() {
	if text := string(c.Role) + "\x00" + strconv.Itoa(c.Index); len(text) <= len(c.title) {
		clear(c.title[copy(c.title, text):])
	}
}
