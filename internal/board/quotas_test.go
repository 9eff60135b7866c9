package board

import (
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// ahead is a time that the clock does not reach while the tests run.
func ahead() Time { return Now() + Time(time.Hour) }

func TestARateIsSharedByAllMeters(t *testing.T) {
	t.Parallel()
	quotas, now := new(Quotas), ahead()
	var spent atomic.Int32
	var all sync.WaitGroup
	quotas.Meter("a").Hold(Held{}, now)
	for range 8 {
		all.Go(func() {
			for meter := quotas.Meter("a"); meter.Spend(1, 1000, now); {
				spent.Add(1)
			}
		})
	}
	if all.Wait(); spent.Load() != 1000 {
		t.Errorf("a burst of %d, want 1000", spent.Load())
	}
	meter, later := quotas.Meter("a"), now+Time(100*time.Millisecond)
	if !meter.Spend(100, 1000, later) || meter.Spend(1, 1000, later) {
		t.Error("a tenth of a second did not earn exactly a tenth of the rate")
	}
	if !quotas.Meter("b").Spend(1, 1, now) {
		t.Error("another tenant was charged")
	}
}

func TestWhatADeadProcessHeldIsFreed(t *testing.T) {
	t.Parallel()
	other := exec.Command(testkit.Program(t, "sleep"), "60")
	testkit.Check(t, other.Start())
	defer other.Wait()         //nolint:errcheck // it is killed
	defer other.Process.Kill() //nolint:errcheck // as it may be twice
	quotas := new(Quotas)
	theirs, ours := quotas.Meter("a"), quotas.Meter("a")
	theirs.Hold(Held{Connections: 3, Memory: 5 * kib}, Now())
	identity, _ := identify(other.Process.Pid)
	theirs.holder.owner.Store(identity<<tagBits | theirs.key&tagMask)
	total := func() Held {
		ours.Reap(Now())
		return ours.Hold(Held{Connections: 1, Memory: kib}, Now())
	}
	if total(); total() != (Held{Connections: 4, Memory: 6 * kib}) {
		t.Errorf("two processes hold %v", total())
	}
	testkit.Check(t, other.Process.Kill()) // and it stays a zombie
	testkit.Eventually(t, "only the living count", func() bool { return total() == Held{Connections: 1, Memory: kib} })
}

func TestAFullTableSharesNoCounterAndReusesIdleSlots(t *testing.T) {
	t.Parallel()
	quotas, now := new(Quotas), ahead()
	meters := make([]*Meter, 2*quotaWindow)
	for i := range meters {
		meters[i] = quotas.Meter(strconv.Itoa(i))
		meters[i].key = 1 + uint64(i)*QuotaSlots // all want the same slots
	}
	for range 2 {
		for i, meter := range meters {
			if got := meter.Hold(Held{Connections: i + 1}, now).Connections; got != i+1 {
				t.Fatalf("tenant %d holds %d", i, got)
			}
		}
	}
	first, last := meters[0], meters[len(meters)-1]
	first.Hold(Held{}, now)
	now += Time(2 * lookAgainAfter)
	last.Hold(Held{Connections: 7}, now)
	again := quotas.Meter("")
	if again.key = last.key; again.Hold(Held{Connections: 1}, now).Connections != 8 {
		t.Error("an idle slot did not go to a tenant that had none")
	}
	if got := first.Hold(Held{Connections: 2}, now).Connections; got != 2 {
		t.Errorf("the slot's last tenant holds %d, want 2", got)
	}
}
