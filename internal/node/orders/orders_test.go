package orders

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestHealthIsJudgedAgainstTheBaseline(t *testing.T) {
	for name, c := range map[string]struct {
		before, after Reading
		want          string
	}{
		"an idle node":            {Reading{}, Reading{}, ""},
		"a few errors":            {Reading{}, Reading{Responses: 9, Errors: 9}, ""},
		"new errors":              {Reading{Responses: 100}, Reading{Responses: 100, Errors: 10}, "from 0% to 10%"},
		"an origin that was down": {Reading{Responses: 5, Errors: 5}, Reading{Responses: 900, Errors: 900}, ""},
		"half, and then all":      {Reading{Responses: 100, Errors: 50}, Reading{Responses: 100, Errors: 100}, "from 50% to 100%"},
		"failed handshakes":       {Reading{}, Reading{Handshakes: 20, FailedHandshakes: 20}, "TLS"},
		"a failed load":           {Reading{}, Reading{FailedLoads: 1}, "load"},
		"a damaged image":         {Reading{FailedLoads: 1}, Reading{FailedLoads: 4}, ""},
		"a crash":                 {Reading{}, Reading{Crashes: 1}, "crashed"},
		"a tenant that crashes":   {Reading{Crashes: 3}, Reading{Crashes: 5}, ""},
	} {
		var baseline Baseline
		c.before.At, c.after.At = board.Time(time.Second), board.Time(time.Second)
		baseline.Allow(Reading{}, c.before)
		if got := baseline.Judge(Reading{}, c.after, 0); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestARebuildRunsOnceWhicheverAgentIsAsked(t *testing.T) {
	b, file, err := board.Create(1)
	testkit.Check(t, err)
	defer file.Close()
	synctest.Test(t, func(t *testing.T) {
		runs, finish := 0, make(chan error)
		newRunner := func() *Runner {
			return New(t.Context(), &node.Child{Board: b}, func(ctx context.Context) error {
				runs++
				select {
				case err := <-finish:
					return err
				case <-ctx.Done():
					return ctx.Err()
				}
			}, func() {})
		}
		page := func(r *Runner, want wire.OrderResult) {
			t.Helper()
			r.Take([]wire.Order{{ID: want.ID, Kind: wire.Rebuild}})
			synctest.Wait()
			var report wire.Report
			if r.Fill(&report); len(report.Orders) != 1 || report.Orders[0] != want {
				t.Fatalf("got %+v, want %+v", report.Orders, want)
			}
		}
		first := newRunner()
		page(first, wire.OrderResult{ID: "cancelled", Working: true})
		page(first, wire.OrderResult{ID: "next", Working: true})
		finish <- errors.New("full")
		page(first, wire.OrderResult{ID: "next", Error: "full"})
		page(newRunner(), wire.OrderResult{ID: "next", Error: "full"})
		if runs != 2 {
			t.Errorf("%d rebuilds ran", runs)
		}
	})
}
