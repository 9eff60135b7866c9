package link

import (
	"bytes"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

// passing counts requests against a limit of 10, and returns how many passed.
func (n *layer) passing(client uint64, requests int) (passed int) {
	for range requests {
		if n.rates.Count(board.RateKey{Owner: 1, Hash: client}, 10, time.Hour, board.Now()) == 0 {
			passed++
		}
	}
	return passed
}

func (n *layer) comesToCount(requests uint64) {
	n.t.Helper()
	testkit.Eventually(n.t, n.Name+" has heard of the requests", func() bool { return n.rates.Heard.Load() >= requests })
	same(n.t, "the requests that "+n.Name+" has heard of", n.rates.Heard.Load(), requests)
}

func TestCountsReachEachPeerOnce(t *testing.T) {
	t.Parallel()
	a, b, c := newLayer(t, "a", ""), newLayer(t, "b", ""), newLayer(t, "c", "")
	for _, n := range []*layer{a, b, c} {
		n.start()
	}
	join(a, b, c)
	_, frames, _ := a.counts.get()
	same(t, "frames with nothing counted", frames, 0)
	a.passing(1, 3)
	b.comesToCount(3)
	c.comesToCount(3)

	c.stop() // its successor is not told the same again
	c.start()
	join(a, b, c)
	c.comesToFind(a, true)
	c.comesToFind(b, true)
	b.comesToFind(c, true)
	b.passing(1, 4)
	a.comesToCount(4)
	c.comesToCount(7)
	same(t, "requests that pass at the third node", c.passing(1, 10), 3)
	b.comesToCount(6)
	same(t, "requests that pass afterwards", b.passing(1, 10), 0)
}

func TestFramesThatPiledUpAreDropped(t *testing.T) {
	var delay backlog
	for _, c := range []struct {
		at   time.Duration
		want bool
	}{{time.Hour, false}, {time.Hour + time.Second, false}, {2 * time.Hour, true}, {2*time.Hour + tick/2, true}, {2*time.Hour + tick, false}} {
		same(t, c.at.String(), delay.holdsUp(board.Time(c.at)), c.want)
	}
}

func FuzzCounts(f *testing.F) {
	f.Add(encodeCounts([]board.RateNews{{RateKey: board.RateKey{Owner: 1, Hash: 2}, Requests: 3, Left: time.Second}}))
	f.Add(bytes.Repeat([]byte{0xff}, maxCounts*countSize+21))
	f.Add(make([]byte, countSize+1))
	f.Fuzz(func(t *testing.T, payload []byte) {
		news, table := parseCounts(payload), board.NewRateTable(1)
		if len(news) > maxCounts || !bytes.HasPrefix(payload, encodeCounts(news)) {
			t.Fatalf("%x was read as %v", payload, news)
		}
		for _, item := range news {
			table.Hear(item, 1)
		}
		if echo := table.TakeNews(maxCounts, 1); echo != nil {
			t.Fatalf("%v is told on", echo)
		}
	})
}
