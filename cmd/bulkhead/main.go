// Bulkhead is a multi-tenant edge: reverse proxy and TLS, with each tenant held
// to its own shard of worker processes.
package main

import (
	"os"
	"slices"

	"github.com/bulkhead/bulkhead/internal/cli"
	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/guest"
)

func main() {
	if slices.Equal(os.Args[1:], sandbox.Arguments) {
		os.Exit(guest.Main())
	}
	os.Exit(cli.Main(os.Args[1:], os.Stdout, os.Stderr))
}
