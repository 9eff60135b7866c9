package cli

import (
	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/edge/platform"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// checkData has control read a file as the nodes will.
func checkData(kind wire.DataKind, content []byte) (control.DataFacts, error) {
	prepared, err := platform.Prepare(kind, content)
	if err != nil {
		return control.DataFacts{}, err
	}
	return control.DataFacts{Entries: prepared.Entries, Summary: prepared.Summary, Warning: prepared.Warning}, nil
}
