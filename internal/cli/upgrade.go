package cli

import (
	"cmp"
	"path"
	"path/filepath"

	"github.com/bulkhead/bulkhead/internal/wire"
)

type upgradeCommand struct {
	Path   string `arg:"" optional:"" name:"binary" complete:"FILE" help:"The new binary's path on each node (default: the path that the node was started from)."`
	Binary string `placeholder:"PATH" help:"The same, as a flag. The argument overrides it."`
	orderFlags
}

func (u *upgradeCommand) Run(con *console) (err error) {
	binary := cmp.Or(u.Path, u.Binary)
	// The path is a node's, so one that starts with a slash is absolute on any system.
	if binary != "" && !path.IsAbs(binary) {
		if binary, err = filepath.Abs(binary); err != nil {
			return err
		}
	}
	return u.order(con, wire.OrderRequest{Kind: wire.Upgrade, Binary: binary})
}
