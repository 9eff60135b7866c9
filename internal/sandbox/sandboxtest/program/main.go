// Command program is a sandbox and nothing else, whatever its arguments.
package main

import (
	"os"

	"github.com/bulkhead/bulkhead/internal/sandbox/guest"
)

func main() { os.Exit(guest.Main()) }
