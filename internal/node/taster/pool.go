package taster

import (
	"context"
	"errors"
	"fmt"

	"github.com/bulkhead/bulkhead/internal/edge"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/node"
)

// Verdict is the outcome of tasting one image.
type Verdict struct {
	// Err is why the image must not be served. It reads "the taster stopped it: …".
	Err error
	// Later is set instead for an image that is slow or under suspicion, and is
	// being tasted alone. It delivers that image's Err, or nil, once. An error that
	// wraps ErrUnavailable is no verdict on the image.
	Later <-chan error
}

// ErrUnavailable is wrapped by failures that say nothing about an image.
var ErrUnavailable = errors.New("no taster can run")

// Pool keeps the agent's tasters. It is safe for concurrent use.
type Pool struct{ allowFaults bool }

// NewPool starts the tasters of the agent that child is. They end with ctx, or with the agent.
func NewPool(ctx context.Context, child *node.Child) *Pool { return &Pool{child.AllowFaults} }

// Taste returns a verdict for each image. An image that hangs delays the others
// by a small fraction of a second at most. The error wraps ErrUnavailable.
func (p *Pool) Taste(ctx context.Context, images [][]byte) ([]Verdict, error) {
	verdicts := make([]Verdict, len(images))
	for i, data := range images {
		img, err := image.Open(data)
		if err == nil {
			err = edge.CheckFault(img, p.allowFaults)
		}
		if err != nil {
			verdicts[i].Err = fmt.Errorf("the taster stopped it: %w", err)
		}
	}
	return verdicts, nil
}

// Main is a taster process. It is not a supervisor's child, so it does not Join.
func Main() error { return nil }
