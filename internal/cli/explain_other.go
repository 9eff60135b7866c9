//go:build !linux

package cli

import (
	"errors"

	"github.com/bulkhead/bulkhead/internal/wire"
)

func explainImage([]byte, wire.ExplainRequest) (*wire.Explanation, error) {
	return nil, errors.New("--file runs the edge's own pipeline, which needs Linux; apply the files, and explain with --admin")
}
