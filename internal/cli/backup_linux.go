package cli

import (
	"os"
	"path/filepath"

	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/roster"
)

// folderInUse reports whether a Bulkhead is running on a data folder. It creates nothing.
func folderInUse(data string) bool {
	if _, err := os.Stat(filepath.Join(data, "lock")); err != nil {
		return false
	}
	users, err := roster.Open(data)
	// Roll 0 has the folder's leader.
	return err == nil && len(users.Members(0))+len(users.Members(node.Control.Roll())) > 0
}

// takeFolder creates a data folder, and keeps control off it until this process ends.
func takeFolder(data string) error { return (&controlCommand{Data: data}).lock() }
