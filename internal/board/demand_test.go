package board

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

func TestAHostIsAskedForOnceUntilItsAnswerExpires(t *testing.T) {
	d, host := new(Demand), strings.Repeat("h", 253)
	for _, step := range []struct {
		lasts time.Duration
		want  Answer
		asked []string
	}{{time.Hour, Checked, nil}, {-time.Second, Awaited, []string{host}}} {
		d.Tell(host, Checked, step.lasts)
		d.Ask([]byte(host))
		if got, asked := d.Ask([]byte(host)), d.Hosts.Take(t.Context(), 10, 0); got != step.want || !slices.Equal(asked, step.asked) {
			t.Errorf("with an answer for %v: got %v, and asked for %q", step.lasts, got, asked)
		}
	}
}

func TestARequestWakesTheAgent(t *testing.T) {
	d, taken := new(Demand), make(chan []string)
	go func() {
		for { // a signal may end the wait
			if names := d.Tenants.Take(t.Context(), 10, time.Hour); len(names) > 0 {
				taken <- names
				return
			}
		}
	}()
	d.Mend("shop")
	if names := testkit.Receive(t, "the request", taken); !slices.Equal(names, []string{"shop"}) {
		t.Errorf("took %q", names)
	}
}

func TestRequestsAreBoundedAndADeadWritersSlotIsFreed(t *testing.T) {
	d := new(Demand)
	d.Tenants.keys[0].Store(1)
	for i := range 10 * requestSlots {
		d.Mend(fmt.Sprint("t", i))
	}
	if names := d.Tenants.Take(t.Context(), 10*requestSlots, 0); len(names) != requestSlots-1 {
		t.Errorf("took %d names", len(names))
	}
	d.Tenants.slots[0].torn -= Time(writeWithin)
	if d.Tenants.Take(t.Context(), 1, 0); d.Tenants.keys[0].Load() != 0 {
		t.Error("the slot is still taken")
	}
}
