package tenure

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/internal/control/store"
)

// Whatever the stages do, a choice is as old as the delay, never goes back, and survives pruning.
func TestChoicesOnlyAge(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rule := Rule{Delay: time.Duration(rapid.IntRange(1, 40).Draw(t, "delay")) * time.Millisecond, Soak: 5 * time.Millisecond}
		longest := Rule{Delay: 40 * time.Millisecond, Soak: rule.Soak}
		var (
			list, pruned []store.Tenure
			chosen       uint64
		)
		now := int64(1)
		for range briefKept {
			next := store.Tenure{Digest: rapid.SampledFrom([]string{"", "a", "b", "c"}).Draw(t, "content")}
			next.Removes = next.Digest == ""
			before, _ := rule.Choose(list, now)
			list = Begin(list, next, rapid.Bool().Draw(t, "rollback"), now)
			if after, _ := rule.Choose(list, now); after.ID != before.ID {
				t.Fatalf("a change moved the choice at once, from %d to %d", before.ID, after.ID)
			}
			pruned = longest.Prune(list, now)
			now += rapid.Int64Range(0, 30).Draw(t, "pause")
			aged, _ := rule.Choose(list, now)
			if aged.ID < chosen || aged.ID != 0 && now-aged.Began < rule.Delay.Milliseconds() {
				t.Fatalf("at %d, after %d, it chose %+v", now, chosen, aged)
			}
			if same, _ := rule.Choose(pruned, now); same.ID != aged.ID {
				t.Fatalf("pruning turned the choice from %d to %d", aged.ID, same.ID)
			}
			chosen = aged.ID
		}
	})
}
