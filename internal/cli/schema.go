package cli

import (
	"bytes"
	"fmt"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

type schemaCommand struct{}

func (*schemaCommand) Run(con *console) error {
	_, err := fmt.Fprintf(con.out, "%s\n", bytes.TrimSpace(tenant.Schema()))
	return err
}
