package shield

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
)

// requests reads one request every 100 ms: "." is good, "x" fails, and "s" takes 400 ms.
func requests(text string) (samples []board.Sample) {
	for i, c := range text {
		s := board.Sample{At: board.Time(i) * board.Time(100*time.Millisecond), Latency: 2 * time.Millisecond, Failed: c == 'x'}
		if c == 's' {
			s.Latency = 400 * time.Millisecond
		}
		samples = append(samples, s)
	}
	return samples
}

func TestGates(t *testing.T) {
	t.Parallel()
	times := strings.Repeat
	for _, c := range []struct {
		name, baseline, trial string
		drag, silence         time.Duration
		want                  outcome
	}{
		{name: "all fail", baseline: ".....", trial: "xxxxx", want: failed},
		{name: "the first few fail", baseline: ".....", trial: "xx", want: doubted},
		{name: "and no more come", baseline: ".....", trial: "xx", silence: 4 * time.Second, want: open},
		{name: "a baseline of one takes more", baseline: ".", trial: "xxxxx", want: doubted},
		{name: "but is enough", baseline: ".", trial: times("x", 10), want: failed},
		{name: "half fail", baseline: times(".", 32), trial: times(".x", 6), want: failed},
		{name: "one blip", baseline: ".....", trial: "x.........", want: open},
		{name: "already down", baseline: "xxxxx", trial: times("x", 30), want: passed},
		{name: "just gone down", baseline: times(".", 30) + "xx", trial: times("x", 30), want: passed},
		{name: "as flaky as before", baseline: times("x..", 10), trial: times("x..", 20), want: open},
		{name: "flaky, and now dead", baseline: times("x....", 6), trial: times("x", 8), want: failed},
		{name: "dies after serving", baseline: ".....", trial: ".." + times("x", 50), want: open},
		{name: "dies and returns after serving well", baseline: ".....", trial: times(".", 20) + times("xxx.", 9), want: passed},
		{name: "far slower", baseline: ".....", trial: times("s", 7), want: failed},
		{name: "slow for a moment", baseline: ".....", trial: "sss.....", want: open},
		{name: "slow so far", baseline: ".....", trial: "sss", want: doubted},
		{name: "on a slow machine", baseline: ".....", trial: times("s", 30), drag: 200 * time.Millisecond, want: passed},
		{name: "slow already", baseline: "sssss", trial: times("s", 30), want: passed},
		{name: "slow replaces dead", baseline: "...xx", trial: times("s", 30), want: passed},
	} {
		trial := requests(c.trial)
		if got := judgeRoute(gate.atFirst, requests(c.baseline), trial, c.drag, trial[len(trial)-1].At+board.Time(c.silence)); got.outcome != c.want {
			t.Errorf("%s: got %+v, want outcome %d", c.name, got, c.want)
		}
	}
}

// A tenant that fails as often after a change as before is judged after every request.
func TestGatesSeldomFailAnUnchangedRate(t *testing.T) {
	t.Parallel()
	const rounds = 1000
	random, failures := rand.New(rand.NewPCG(1, 2)), 0
	for range rounds {
		rate := random.Float64() / 2
		samples := requests(strings.Repeat(".", baselineSize+trialSize))
		for i := range samples {
			samples[i].Failed = random.Float64() < rate
		}
		for end, got := baselineSize+1, open; end <= len(samples) && got != passed && got != failed; end++ {
			if got = judgeRoute(gate.atFirst, samples[:baselineSize], samples[baselineSize:end], 0, samples[end-1].At).outcome; got == failed {
				failures++
			}
		}
	}
	if failures > rounds/50 {
		t.Errorf("%d of %d failed", failures, rounds)
	}
}
