package taster

import (
	"fmt"
	"runtime/debug"
	"weak"

	"github.com/bulkhead/bulkhead/internal/edge/waf/managed"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
)

// tryTunings puts work through each of an image's uses of the managed rules.
func (t *tasting) tryTunings(img *image.Image) error {
	for i := range img.TuningsLength() {
		set, err := t.compileRules()
		if err != nil {
			return nil // not the image's fault, and its on_error decides what its requests get
		}
		t.progress.step(serving)
		var source fb.Managed
		img.Tunings(&source, i)
		tuning, err := managed.NewTuning(&img.Tenant, &source, nil)
		if err == nil {
			err = tuning.Exercise(set, func() { t.progress.step(serving) })
		}
		if err != nil {
			return fmt.Errorf("its managed rules cannot be used: %w", err)
		}
	}
	return nil
}

// compileRules gets the node's managed rules ready, once for each version. That takes longer
// than any image may, and is not the doing of the one that first needs them.
func (t *tasting) compileRules() (*managed.Set, error) {
	t.progress.step(compiling)
	set, err := t.server.ManagedRules().Get()
	if err == nil && t.warmed.Value() != set {
		err, t.warmed = set.Warm(), weak.Make(set)
		debug.SetGCPercent(100) // the rules are most of the heap now, and would be paid for three times over
		t.progress.compiled.Add(1)
	}
	return set, err
}
