package schedule

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func seconds(r *rapid.T, least, most int, name string) time.Duration {
	return time.Duration(rapid.IntRange(least, most).Draw(r, name)) * time.Second
}

func TestRatesAreRead(t *testing.T) {
	for text, want := range map[string]Rate{"300/3h": {300, 3 * time.Hour}, "20/m": {20, time.Minute}, "50/7d": {50, 7 * day}, "1/d": {1, day}, "off": {}} {
		if got, err := ParseRate(text); got != want || err != nil {
			t.Errorf("%s is %v (%v)", text, got, err)
		}
	}
	for _, text := range []string{"", "5", "5/", "0/h", "-1/h", "5/0s", "5/-1h", "5/999d", "x/h", "5/7"} {
		if _, err := ParseRate(text); err == nil {
			t.Errorf("%q is taken", text)
		}
	}
}

func TestARateIsNeverExceeded(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		rate := Rate{Count: rapid.IntRange(1, 40).Draw(r, "count"), Per: seconds(r, 1, 3600, "per")}
		now, spent, taken := epoch, time.Time{}, 0
		for range 20 {
			rank := Rank(rapid.IntRange(0, 2).Draw(r, "rank"))
			room := rate.Room(spent, now, rank)
			if taken == 0 && room == 0 || rank > 0 && room > rate.Room(spent, now, rank-1) {
				r.Fatalf("rank %d has room for %d", rank, room)
			}
			for ; !rate.Opens(spent, rank).After(now); room-- {
				spent, taken = rate.Spend(spent, now), taken+1
			}
			if room != 0 || taken > rate.Count+int(now.Sub(epoch)/rate.Step()) {
				r.Fatalf("%d were taken by %v, with room for %d more", taken, now.Sub(epoch), room)
			}
			now = now.Add(seconds(r, 0, 100, "pause"))
		}
	})
}

func TestRenewalLeavesTimeAndKeepsToTheWindow(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		length, chance := seconds(r, 2, 400*86400, "life"), rapid.Float64Range(0, 0.999).Draw(r, "chance")
		life := Life{Begins: epoch, Expires: epoch.Add(length), Hasty: rapid.IntRange(0, 100).Draw(r, "hasty")}
		if age := life.RenewAt([2]time.Time{}, chance).Sub(epoch); age < length/10*6 || age > length/3*2 {
			r.Fatalf("with no window it is renewed after %v", age)
		}
		start := epoch.Add(time.Duration(rapid.Float64Range(-1, 2).Draw(r, "start") * float64(length)))
		end := start.Add(time.Duration(rapid.Float64Range(0, 2).Draw(r, "width") * float64(length)))
		at, latest := life.RenewAt([2]time.Time{start, end}, chance), life.Expires.Add(-length/10)
		within := life.Hasty == 0 && start.After(epoch) && end.Before(latest)
		if at.Before(epoch) || at.After(latest) || within && (at.Before(start) || at.After(end)) {
			r.Fatalf("it is renewed after %v", at.Sub(epoch))
		}
	})
}

func TestBackOffGrowsWithinBounds(t *testing.T) {
	for failures, before := 1, time.Duration(0); failures < 200; failures++ {
		pause := Retry(failures, true, 0, 0)
		if pause < before || pause > day || Retry(failures, true, time.Hour, 0) > time.Hour/4 || Retry(failures, false, 0, 0) > 10*time.Minute {
			t.Fatalf("after %d failures the pause is %v", failures, pause)
		}
		before = pause
	}
	if Recheck(0, 0) > time.Second || Recheck(2*day, 0) > 5*time.Minute || Probe(day, 0) > 2*time.Minute {
		t.Error("a host or a CA that has come right is left for too long")
	}
	if rate := LetsEncrypt().Orders; Spread(1050, rate, 0) != 6*rate.Per {
		t.Errorf("renewals in bulk take more than half of %v", rate)
	}
}
