package cli

import (
	"io"

	"github.com/bulkhead/bulkhead/internal/sandbox/library"
)

type actionTypesCommand struct{}

func (*actionTypesCommand) Run(con *console) error {
	_, err := io.WriteString(con.out, library.Types)
	return err
}
