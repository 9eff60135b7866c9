// Package early turns the process into a sandbox, if its arguments say so, before the rest
// of the program is initialised.
//
// Go initialises a package as soon as its imports are done and no other that is ready comes
// before it by path. So the API, the metrics and the firewall's rules, which wait for more,
// cost a sandbox neither time nor memory. Any other order would only be slower.
package early

import (
	"os"
	"slices"

	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/guest"
)

func init() {
	if slices.Equal(os.Args[1:], sandbox.Arguments) {
		os.Exit(guest.Main())
	}
}
