//go:build !unix

package cli

import "io"

// whenUnread leaves it to the next write to find that a pipe has lost its reader.
func whenUnread(io.Writer, func()) {}
