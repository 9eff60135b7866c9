package cli

import (
	"github.com/bulkhead/bulkhead/internal/edge/explain"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func explainImage(data []byte, request wire.ExplainRequest) (*wire.Explanation, error) {
	return new(explain.Stage).Explain(data, request)
}
