package cli

import "github.com/bulkhead/bulkhead/internal/wire"

type rebuildCommand struct{ orderFlags }

func (r *rebuildCommand) Run(con *console) error {
	return r.order(con, wire.OrderRequest{Kind: wire.Rebuild})
}
