package shield

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
)

// worstLately judges a window after each request.
func worstLately(baseline, trial []board.Sample) (worst outcome) {
	var window []board.Sample
	for _, one := range trial {
		window = slide(window, one)
		worst = max(worst, judgeRoute(gate.lately, baseline, window, 0, one.At).outcome)
	}
	return worst
}

func TestRecheck(t *testing.T) {
	t.Parallel()
	times := strings.Repeat
	for _, c := range []struct {
		name, baseline, later string
		// pace is how many times faster than one in 100 ms the requests come.
		pace board.Time
		want outcome
	}{
		{"stays well", ".....", "", 1, open},
		{"dies", ".....", times("x", 6), 1, failed},
		{"half fail", times(".", 32), times(".x", 6), 1, failed},
		{"turns slow", ".....", times("s", 11), 1, failed},
		{"slow for a moment", ".....", "sssss.....", 1, doubted},
		{"one blip", ".....", "x.....", 1, open},
		{"a busy origin restarts", ".....", times("x", 300) + times(".", 900), 100, doubted},
		{"a busy origin dies", ".....", times("x", 600), 100, failed},
		{"already down", "xxxxx", times("x", 30), 1, passed},
	} {
		trial := requests(times(".", 100) + c.later)
		for i := range trial {
			trial[i].At /= c.pace
		}
		if got := worstLately(requests(c.baseline), trial); got != c.want {
			t.Errorf("%s: got outcome %d, want %d", c.name, got, c.want)
		}
	}
}

func TestRecheckSeldomFailsAnUnchangedRate(t *testing.T) {
	t.Parallel()
	const rounds = 300
	random, failures := rand.New(rand.NewPCG(1, 2)), 0
	for range rounds {
		rate := random.Float64() / 2
		samples := requests(strings.Repeat(".", baselineSize+300))
		for i := range samples {
			samples[i].Failed = random.Float64() < rate
		}
		if worstLately(samples[:baselineSize], samples[baselineSize:]) == failed {
			failures++
		}
	}
	if failures > rounds/33 {
		t.Errorf("%d of %d failed", failures, rounds)
	}
}

func TestCourses(t *testing.T) {
	t.Parallel()
	c, w := courses{of: map[string]course{}}, &watch{name: "a", release: 1, since: at(1)}
	until := func(what string, want board.Time) {
		t.Helper()
		if got := c.recheckedUntil(w, 10*time.Second); got != want {
			t.Errorf("%s: got %v, want %v", what, got, want)
		}
	}
	c.note(releaseOf{"a", 1}, false, at(1))
	until("not prepared here", at(61))
	c.note(releaseOf{"a", 1}, true, at(1))
	c.prune(at(100), func(string) bool { return true })
	until("rolling", never)
	c.note(releaseOf{"a", 1}, false, at(100))
	c.note(releaseOf{"a", 1}, false, at(105))
	until("landed", at(110))
	if c.prune(at(110), func(string) bool { return false }); len(c.of) > 0 {
		t.Error("a course outlasts its trial")
	}
}
