package origin

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/tally"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// groupOf returns a group that wants 3 of 4 probes to pass. Its members are named a, b, c.
func groupOf(probes *board.Probes, members ...*member) *Group {
	g := &Group{
		network: &Network{Probes: probes, Counters: new(board.Counters)}, members: members, band: latencyNoise,
		probe: &probeSpec{interval: time.Hour, samples: 4, passes: 3},
	}
	for i, m := range members {
		m.url, m.probeKey, m.rank = []byte{byte('a' + i)}, uint64(i+1), m.priority
	}
	g.renewProbes(board.Now())
	return g
}

func turns(g *Group, count int) map[string]int {
	got := map[string]int{}
	for range count {
		got[string(g.pick(time.Now(), nil, nil).url)]++
	}
	return got
}

func TestPickAgreesWithTheFourSteps(t *testing.T) {
	probes := new(board.Probes)
	rapid.Check(t, func(t *rapid.T) {
		for probe := range probes.All() {
			probe.Free()
		}
		members := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) *member {
			return &member{priority: rapid.IntRange(1, 2).Draw(t, "priority"), weight: rapid.IntRange(1, 9).Draw(t, "weight")}
		}), 1, 6).Draw(t, "members")
		g := groupOf(probes, members...)
		g.band = 25 * time.Millisecond
		latency := map[*member]time.Duration{} // of the healthy
		for _, m := range members {
			took := time.Duration(rapid.IntRange(1, 10).Draw(t, "latency")) * 5 * time.Millisecond
			m.probe.Record(true, took, board.Now())
			failures := rapid.IntRange(0, 2).Draw(t, "failures")
			for range failures {
				m.probe.Record(false, 0, board.Now())
			}
			if failures < 2 {
				latency[m] = took
			}
		}
		want, total := map[string]int{}, 0
		for _, m := range members {
			_, serves := latency[m]
			for rival := range latency {
				serves = serves && rival.priority >= m.priority && (rival.priority > m.priority || latency[m]-latency[rival] <= g.band)
			}
			if serves || len(latency) == 0 {
				want[string(m.url)], total = m.weight, total+m.weight
			}
		}
		if got := turns(g, total); !maps.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestSamplesTakeAnOriginDownAndBack(t *testing.T) {
	g := groupOf(new(board.Probes), &member{priority: 1, weight: 1}, &member{priority: 2, weight: 1})
	got := ""
	for _, result := range "+-+++---+++" {
		g.members[0].probe.Record(result == '+', time.Millisecond, board.Now())
		got += string(g.pick(time.Now(), nil, nil).url)
	}
	if want := "aaaaaabbbba"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAttemptsGoFromStickyToHealthyToSick(t *testing.T) {
	sick, best, sticky := &member{priority: 1, weight: 1}, &member{priority: 2, weight: 1}, &member{priority: 3, weight: 1}
	g := groupOf(new(board.Probes), sick, best, sticky)
	g.observe(sick, &message.Failure{Cause: message.ConnectionRefused, Retry: message.Always}, 0)
	var tried []*member
	for i, want := range []*member{sticky, best, sick, nil} {
		if got := g.pick(time.Now(), sticky, tried); got != want {
			t.Fatalf("attempt %d went to %+v", i, got)
		}
		tried = append(tried, want)
	}
	if g.pick(time.Now(), sick, nil) != best {
		t.Error("a sick origin kept its session")
	}
}

func TestEjectionsDoubleUntilASuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := &member{priority: 1, weight: 1}
		g := groupOf(new(board.Probes), first, &member{priority: 2, weight: 1})
		first.ejectedUntil = board.Now() // the bubble's clock reads less than zero
		g.members[1].ejectedUntil = board.Now()
		var outages []time.Duration
		for _, status := range []int{500, 500, 500, 503, 503, 503, 502, 504, 503, 503, 503, 200, 503, 503, 503} {
			g.observe(first, &message.Failure{Cause: message.ClientGone}, 0)
			g.observe(first, nil, status)
			start := time.Now()
			for g.pick(time.Now(), nil, nil) != first {
				time.Sleep(time.Second)
			}
			outages = append(outages, time.Since(start))
		}
		if got, want := fmt.Sprint(outages), "[0s 0s 0s 0s 0s 2s 4s 8s 16s 32s 32s 0s 0s 0s 2s]"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

func TestAnAnswerOutdatesAnotherWorkersFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		book, news := tally.NewBook(), tally.NewOriginLog(9)
		workers := [2]*Group{groupOf(new(board.Probes), new(member)), groupOf(new(board.Probes), new(member))}
		for i, step := range []struct {
			worker, status int
			want           wire.OriginState
		}{{0, 200, wire.OriginHealthy}, {1, 503, wire.OriginFailing}, {0, 200, wire.OriginHealthy}} {
			g := workers[step.worker]
			g.Sheet, g.probe = book.Sheet(tally.Owner{}), nil
			g.observe(g.members[0], nil, step.status)
			book.Collect(time.Now(), tally.NewPile(0), news)
			if got := g.Health(tally.Owner{}, Evidence{News: news}, time.Now())[0].Nodes[0].State; got != step.want {
				t.Errorf("after step %d the origin is %s, want %s", i, got, step.want)
			}
			time.Sleep(vouchFor)
		}
	})
}

func TestWhatASharedCacheMightKeep(t *testing.T) {
	for text, want := range map[string]bool{
		"":                                       false,
		"Cache-Control: max-age=0":               false,
		"Cache-Control: max-age=60, No-Store":    false,
		"Cache-Control: private, max-age=60":     false,
		"Cache-Control: Public":                  true,
		"Cache-Control: s-maxage=5":              true,
		`Cache-Control: private="A", max-age=60`: true,
		"Expires: Fri, 01 Jan 2100 00:00:00 GMT": true,
	} {
		name, value, _ := strings.Cut(text, ": ")
		if got := cacheable(&message.Response{Status: 200, Header: message.Header{message.NewField([]byte(name), []byte(value))}}); got != want {
			t.Errorf("%q: got %v", text, got)
		}
	}
}

func TestASharedProbeThatIsTurnedAwayIsLeftForOnesOwn(t *testing.T) {
	a, b := &member{priority: 1, weight: 1, ownKey: 11}, &member{priority: 2, weight: 1, ownKey: 12}
	g := groupOf(new(board.Probes), a, b)
	for _, want := range []string{"a", "b"} { // the shared probe's failures do not count, and its own do
		probe := a.probe
		for range 4 {
			probe.Forbid()
			probe.Record(false, 0, board.Now())
		}
		g.renewed = 0
		if got := turns(g, 3); got[want] != 3 || a.probe.Key != a.ownKey || b.probe.Key != b.probeKey {
			t.Errorf("got %v with the probes %d and %d, want %s", got, a.probe.Key, b.probe.Key, want)
		}
	}
}
