package agent

import (
	"context"
	"errors"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/node/taster"
)

// helping is how many items go to the tasters together.
const helping = 64

// cook builds, tastes and stages items, and begins to sync them. It changes nothing
// that is served. An error is the node's trouble, and says nothing of any item.
func (a *agent) cook(ctx context.Context, items []*item) error {
	var group errgroup.Group
	// One more than the cores, since each waits for its taster in turn.
	group.SetLimit(runtime.GOMAXPROCS(0) + 1)
	for some := range slices.Chunk(items, helping) {
		group.Go(func() error { return a.cookSome(ctx, some) })
	}
	if err := errors.Join(group.Wait(), ctx.Err()); err != nil {
		return err
	}
	files := make([]*store.Staged, len(items))
	for i, it := range items {
		files[i] = it.staged
	}
	a.store.Flush(files)
	return nil
}

func (a *agent) cookSome(ctx context.Context, items []*item) error {
	var untasted []*item
	var images [][]byte
	for _, it := range items {
		if a.build(it); it.untasted() {
			untasted, images = append(untasted, it), append(images, it.image)
		}
	}
	if len(images) == 0 {
		return nil
	}
	verdicts, err := a.tasters.Taste(ctx, images)
	for i := 0; i < len(untasted) && err == nil; i++ {
		err = a.heed(untasted[i], verdicts[i])
	}
	return err
}

// heed acts on a verdict. It is the only place where an image is written.
func (a *agent) heed(it *item, verdict taster.Verdict) (err error) {
	switch it.later, it.abandon = verdict.Later, verdict.Abandon; {
	case it.later != nil:
	case errors.Is(verdict.Err, taster.ErrUnavailable):
		return verdict.Err
	case verdict.Err != nil:
		it.refuse(verdict.Err)
	case !it.present:
		it.staged, err = a.store.Stage(it.image)
	}
	return err
}
