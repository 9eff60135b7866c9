// Bulkhead is a multi-tenant edge: reverse proxy and TLS, with each tenant held
// to its own shard of worker processes.
package main

import (
	"os"

	_ "github.com/bulkhead/bulkhead/cmd/bulkhead/early" // a sandbox never gets to main
	"github.com/bulkhead/bulkhead/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], os.Stdout, os.Stderr))
}
