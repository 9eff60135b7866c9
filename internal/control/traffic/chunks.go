package traffic

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tally"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// tier is history at one resolution. A note holds one chunk of it, so a new step rewrites
// little, and old ones leave by the note. Its numbers are seconds.
type tier struct {
	letter            string
	step, chunk, kept int64
}

var (
	fine   = tier{"f", tally.Fine, 5 * 60, 3600}
	coarse = tier{"c", tally.Coarse, 2 * 3600, 24 * 3600}
)

func suffix(owner tally.Owner) string {
	return "/" + owner.Tenant + "/" + strconv.FormatUint(owner.Life, 10)
}

// name is that of the note which holds a time. Notes that are written together sort together.
func (t tier) name(owner tally.Owner, at int64) string {
	return t.letter + strconv.FormatInt(at/t.chunk, 10) + suffix(owner)
}

func blocksName(owner tally.Owner) string { return "blocks" + suffix(owner) }

// store adds tallies to their notes. If that fails they go back on the pile, unless they may
// have been committed.
func (h *History) store(ctx context.Context, tallies []wire.TenantTally) error {
	if len(tallies) == 0 {
		return nil
	}
	written := false
	err := h.write(ctx, func(notes store.Notes) error {
		err := h.merge(notes, tallies)
		written = err == nil
		return err
	})
	for i := 0; (!written || errors.Is(err, store.ErrFull)) && i < len(tallies); i++ {
		h.pile.Add(tallies[i])
	}
	return err
}

func (h *History) merge(notes store.Notes, tallies []wire.TenantTally) error {
	changed, widths, blocks := map[string]store.Note{}, map[string]int64{}, map[string][]wire.BlockedRequest{}
	for _, t := range tallies {
		owner := tally.Owner{Tenant: t.Tenant, Life: t.Life}
		for _, tier := range []tier{fine, coarse} {
			for step := range tally.Series(t.Series).Steps(tier.step) {
				name, end := tier.name(owner, step.At), (step.At/tier.chunk+1)*tier.chunk
				changed[name] = store.Note{Value: tally.Series(changed[name].Value).Append(step), Expires: time.Unix(end+tier.kept, 0)}
				widths[name] = tier.step
			}
		}
		if len(t.Blocks) > 0 {
			changed[blocksName(owner)], blocks[blocksName(owner)] = store.Note{Expires: h.inADay()}, t.Blocks
		}
	}
	stored, err := notes.Get(slices.Collect(maps.Keys(changed)))
	if err != nil {
		return err
	}
	for name, note := range changed {
		if more := blocks[name]; more == nil {
			note.Value = tally.Series(append(note.Value, stored[name]...)).Compact(widths[name])
		} else if note.Value, err = json.Marshal(tally.Latest(blocksSince(stored[name], h.now().Unix()-coarse.kept), more)); err != nil {
			return err
		}
		changed[name] = note
	}
	return notes.Put(changed)
}

// blocksSince reads a note of blocks, which may be missing.
func blocksSince(note []byte, since int64) []wire.BlockedRequest {
	blocks := []wire.BlockedRequest{}
	_ = json.Unmarshal(note, &blocks)
	return slices.DeleteFunc(blocks, func(b wire.BlockedRequest) bool { return b.Time.Unix() < since })
}
