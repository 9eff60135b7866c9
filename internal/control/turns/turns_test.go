package turns

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// starts has some parties each ask, in order, for a second's work. It returns the second
// at which each began, or -1 for one that was refused.
func starts(t *testing.T, do func(ctx context.Context, party string, work func() error) error, parties ...string) []int {
	began, seconds := time.Now(), make([]int, len(parties))
	var callers sync.WaitGroup
	for i, party := range parties {
		callers.Go(func() {
			err := do(t.Context(), party, func() error {
				seconds[i] = int(time.Since(began).Seconds())
				time.Sleep(time.Second)
				return nil
			})
			if errors.Is(err, ErrBusy) {
				seconds[i] = -1
			}
		})
		synctest.Wait()
	}
	callers.Wait()
	time.Sleep(time.Minute) // for the last rest
	return seconds
}

func TestAGreedyPartyWaitsBehindItself(t *testing.T) {
	for _, c := range []struct {
		queue   func() *Queue
		parties []string
		want    []int
	}{
		{Several, []string{"a", "a", "a", "a", "a", "b", "", "", "", "", ""}, []int{0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0}},
		{func() *Queue { return Single(9 * time.Second) }, []string{"a", "a", "a", "b", "", ""}, []int{0, 5, -1, 1, 2, 3}},
		{func() *Queue { return Single(time.Second / 2) }, []string{"a", "b", ""}, []int{0, -1, -1}},
	} {
		synctest.Test(t, func(t *testing.T) {
			q := c.queue()
			got := starts(t, q.Do, c.parties...)
			q.mu.Lock()
			defer q.mu.Unlock()
			if !slices.Equal(got, c.want) || len(q.parties) > 0 {
				t.Errorf("%q began at %v, want %v; left are %v", c.parties, got, c.want, q.parties)
			}
		})
	}
}

func TestOnlyLargeTextsTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		texts := NewTexts()
		tokens := map[string]wire.Token{
			"ci": {Name: "ci", Scope: wire.ScopeTenant, Tenant: "shop"}, "pat": {Name: "pat", Scope: wire.ScopeTenant, Tenant: "shop"},
			"reader": {Name: "shop", Scope: wire.ScopeReadOnly}, "operator": {Scope: wire.ScopeOperator},
		}
		for size, want := range map[int][]int{largeText: {0, 0, 0, 0}, largeText + 1: {0, 5, 1, 0}} {
			read := func(ctx context.Context, who string, work func() error) error {
				return texts.Read(ctx, tokens[who], size, work)
			}
			if got := starts(t, read, "ci", "pat", "reader", "operator"); !slices.Equal(got, want) {
				t.Errorf("%d bytes: began at %v, want %v", size, got, want)
			}
		}
	})
}
