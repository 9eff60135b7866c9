package pool

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestOnlyHeavyWorkThatLastsDemotes(t *testing.T) {
	for _, c := range []struct {
		run, every time.Duration
		demoted    bool
	}{
		{lightRun, lightRun, false},
		{20 * time.Millisecond, time.Second, false},
		{5 * time.Millisecond, 10 * time.Millisecond, true},
	} {
		var record conduct
		now := time.Now()
		for range 5000 {
			now = now.Add(c.every)
			record.work(c.run, now)
		}
		if record.demoted(now) != c.demoted {
			t.Errorf("%s every %s: demoted is %v", c.run, c.every, !c.demoted)
		}
	}
}

func TestEveryRecordIsBoundedAndComesClean(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var record conduct
		began := time.Now()
		now, starts := began, 0
		for range rapid.IntRange(1, 100).Draw(t, "runs") {
			now = now.Add(time.Duration(rapid.IntRange(0, 50).Draw(t, "pause")) * time.Millisecond)
			record.work(time.Duration(rapid.IntRange(0, 200).Draw(t, "used"))*time.Millisecond, now)
			if !now.Before(record.nextStart) {
				starts++
				record.offend(now)
				record.waste(now)
			}
		}
		if most := startBurst + 1 + int(now.Sub(began)/startEvery); starts > most {
			t.Errorf("it cost %d sandboxes, of %d at most", starts, most)
		}
		if !record.clean(now.Add(probation)) {
			t.Errorf("%+v is not clean after %s", record, probation)
		}
	})
}
