package traffic

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tally"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

var shop = tally.Owner{Tenant: "shop"}

// world is a database and a clock, for any number of controls.
type world struct {
	testing.TB
	folder, url string
	seconds     atomic.Int64
	batches     uint64
}

func newWorld(t testing.TB, url string) *world {
	w := &world{TB: t, folder: t.TempDir(), url: url}
	w.seconds.Store(time.Date(2030, 1, 1, 12, 0, 5, 0, time.UTC).Unix())
	return w
}

func (w *world) now() time.Time { return time.Unix(w.seconds.Load(), 0) }

// control returns one that stores only when it is read or told to.
func (w *world) control() (*History, *store.Store) {
	db, err := store.Open(w.Context(), cmp.Or(w.url, filepath.Join(w.folder, "control.db")), filepath.Join(w.folder, "key"))
	testkit.Check(w, err)
	h := New(db.Annex(), w.now, slog.New(slog.DiscardHandler))
	go h.keepClaiming(w.Context())
	w.Cleanup(func() { <-h.closed; _, _ = h.annex.Close(), db.Close() })
	return h, db
}

func counted(owner tally.Owner, at time.Time, outcome tally.Counter, requests int) wire.TenantTally {
	step := tally.Step{At: tally.StepAt(at, tally.Fine)}
	step.Counts[outcome] = uint64(requests)
	return wire.TenantTally{Tenant: owner.Tenant, Life: owner.Life, Series: tally.Series(nil).Append(&step)}
}

func (w *world) batch(tallies ...wire.TenantTally) wire.TrafficBatch {
	w.batches++
	return wire.TrafficBatch{Node: "edge-1", Sender: "agent", Number: w.batches, Sent: w.now(), Tenants: tallies}
}

func (w *world) send(h *History, batch wire.TrafficBatch) {
	w.Helper()
	testkit.Check(w, h.Take(w.Context(), &batch))
}

func (w *world) want(h *History, owner tally.Owner, span string, requests uint64) wire.Traffic {
	w.Helper()
	r, _ := FindRange(span)
	got, err := h.Traffic(w.Context(), owner, r)
	if testkit.Check(w, err); got.Total.Requests != requests {
		w.Errorf("%v has %d requests in %s, want %d", owner, got.Total.Requests, span, requests)
	}
	return got
}

func TestHistoryAgesThroughTheRanges(t *testing.T) {
	t.Parallel()
	testkit.Databases(t, func(t *testing.T, url string) {
		w := newWorld(t, url)
		h, _ := w.control()
		for i, ago := range []time.Duration{0, 30 * time.Minute, 3 * time.Hour, 20 * time.Hour, 30 * time.Hour} {
			w.send(h, w.batch(counted(shop, w.now().Add(-ago), tally.Served, 1<<i)))
		}
		for span, requests := range map[string]uint64{"15m": 1, "1h": 3, "6h": 7, "24h": 15} {
			got := w.want(h, shop, span, requests)
			if last := got.Points[len(got.Points)-1]; last.Requests != 1 || last.Time.Unix() != w.now().Unix()-5 {
				t.Errorf("%s ends with %+v", span, last)
			}
		}
		w.want(h, Fleet, "24h", 15)
		w.want(h, tally.Owner{Tenant: "shop", Life: 2}, "24h", 0)

		w.seconds.Add(2 * 3600)
		h.Tidy(t.Context())
		if w.want(h, shop, "1h", 0); len(h.leaders.runners) > 0 {
			t.Errorf("%d runners are left", len(h.leaders.runners))
		}
		w.want(h, shop, "24h", 15)
		w.seconds.Add(24 * 3600)
		h, _ = w.control() // one that has had no batch tidies too
		h.Tidy(t.Context())
		testkit.Check(t, h.annex.Read(t.Context(), func(notes store.Notes) error {
			left, err := notes.Under("")
			if len(left) > 0 {
				t.Errorf("a day later, %d notes are left", len(left))
			}
			return err
		}))
	})
}

func TestSeveralControlsCountABatchOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testkit.Postgres(t))
	a, _ := w.control()
	b, _ := w.control()
	for range 5 {
		var both sync.WaitGroup
		for _, h := range []*History{a, b, a} {
			again := w.batch(counted(shop, w.now(), tally.Edge5xx, 2))
			w.batches--
			both.Go(func() { w.send(h, again) })
		}
		both.Wait()
		w.batches++
	}
	var crowd []wire.TenantTally
	for i := range 300 {
		crowd = append(crowd, counted(tally.Owner{Tenant: fmt.Sprint("t", i)}, w.now(), tally.Served, 1))
	}
	last := tally.Owner{Tenant: "t299"}
	w.send(a, w.batch(crowd...))
	w.want(b, last, "15m", 0)
	testkit.Check(t, a.turn(t.Context(), nil, 0))
	w.want(b, last, "15m", 1) // it is being looked at, so it went first
	testkit.Check(t, a.turn(t.Context(), a.waiting(), 0))
	testkit.Check(t, b.turn(t.Context(), b.waiting(), 0))
	w.want(b, shop, "15m", 10)
	w.want(b, Fleet, "15m", 310)

	for _, want := range []uint64{10, 10, 0} {
		_, busiest, failing, err := b.Leaders(t.Context())
		first := append(failing, Standing{})[0]
		if testkit.Check(t, err); first.Failed != want || want > 0 && (len(failing) != 1 || busiest[0] != first || busiest[1].Requests != 1) {
			t.Errorf("the most failing are %v, want %d failures", failing, want)
		}
		w.seconds.Add(3 * 60)
	}
}

func TestHistoryOutlivesControlAndNeedsNoWriterOfTheStore(t *testing.T) {
	t.Parallel()
	testkit.Databases(t, func(t *testing.T, url string) {
		w := newWorld(t, url)
		next, db := w.control()
		h := New(db.Annex(), w.now, next.logger)
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { h.Run(ctx) })
		testkit.Check(t, db.Write(t.Context(), func(*store.Tx) error {
			w.send(h, w.batch(counted(shop, w.now(), tally.Served, 3)))
			stop()
			running.Wait()
			return nil
		}))
		w.batches--
		w.send(next, w.batch(counted(shop, w.now(), tally.Served, 3)))
		w.want(next, shop, "15m", 3)
	})
}

func TestANodesClockIsCorrected(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	h, _ := w.control()
	for _, skew := range []time.Duration{-48 * time.Hour, time.Hour} {
		clock := w.now().Add(skew)
		batch := w.batch(counted(shop, clock.Add(-time.Minute), tally.Served, 1))
		batch.Sent, batch.Tenants[0].Blocks = clock, []wire.BlockedRequest{{Time: clock.Add(-time.Minute), Node: "another"}}
		w.send(h, batch)
	}
	if got := w.want(h, shop, "15m", 2); got.Points[len(got.Points)-7].Requests != 2 {
		t.Errorf("got %+v", got.Points)
	}
	blocks, err := h.Blocks(t.Context(), shop, ranges[0])
	if err != nil || len(blocks.Latest) != 2 || blocks.Latest[1].Node != "edge-1" || w.now().Sub(blocks.Latest[1].Time) != time.Minute {
		t.Errorf("got %+v, %v", blocks, err)
	}
}

func TestALostAnnexIsMadeAgain(t *testing.T) {
	t.Parallel()
	testkit.Databases(t, func(t *testing.T, url string) {
		w := newWorld(t, url)
		if url == "" {
			testkit.Check(t, os.WriteFile(filepath.Join(w.folder, "traffic.db"), []byte("this is no database, and never was one"), 0o600))
		}
		h, _ := w.control()
		batch := w.batch(counted(shop, w.now(), tally.Served, 3))
		testkit.Eventually(t, "the batch is taken", func() bool { return h.Take(t.Context(), &batch) == nil })
		if url == "" {
			testkit.Check(t, os.Remove(filepath.Join(w.folder, "traffic.db")))
		} else {
			testkit.SQL(t, url, "DROP TABLE traffic")
			if err := h.turn(t.Context(), h.waiting(), 0); err == nil || !strings.Contains(err.Error(), "starts again") {
				t.Errorf("got %v, want no call for a restore", err)
			}
		}
		testkit.Check(t, h.turn(t.Context(), h.waiting(), 0))
		w.want(h, shop, "15m", 3)
	})
}

func TestOnANearlyFullDiskOldHoursMakeRoom(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	h, _ := w.control()
	h.annex.Cramped = func(string) bool { return true }
	const hours, tenants = 20, 600
	for range hours / 2 {
		w.seconds.Add(2 * 3600)
		h.Tidy(t.Context())
		tallies := make([]wire.TenantTally, tenants)
		for i := range tallies {
			tallies[i] = counted(tally.Owner{Tenant: fmt.Sprintf("%040d", i)}, w.now(), tally.Served, 1)
		}
		w.send(h, w.batch(tallies...))
		testkit.Check(t, h.turn(t.Context(), h.waiting(), 0))
	}
	first := tally.Owner{Tenant: fmt.Sprintf("%040d", 0)}
	w.want(h, first, "15m", 1)
	day, err := h.Traffic(t.Context(), first, ranges[3])
	if got := day.Total.Requests; err != nil || got < 2 || got >= hours/2 {
		t.Errorf("%d of %d requests are left, %v", got, hours/2, err)
	}
	testkit.Check(t, h.annex.Close())
	if file, err := os.Stat(filepath.Join(w.folder, "traffic.db")); err != nil || file.Size() > 1<<20 {
		t.Errorf("the file is %+v, %v", file, err)
	}
}

func TestAFaultIsLoggedOnceAndHasBatchesSentAgain(t *testing.T) {
	t.Parallel()
	w, log := newWorld(t, ""), new(strings.Builder)
	file := filepath.Join(w.folder, "traffic.db")
	testkit.Check(t, os.Mkdir(file, 0o700))
	h, _ := w.control()
	h.logger = slog.New(slog.NewTextHandler(log, nil))
	batch := w.batch(counted(shop, w.now(), tally.Served, 3))
	for range 3 {
		if err := h.Take(t.Context(), &batch); !errors.Is(err, ErrBusy) {
			t.Errorf("got %v", err)
		}
	}
	testkit.Check(t, os.Remove(file))
	w.send(h, batch)
	if w.want(h, shop, "15m", 3); strings.Count(log.String(), file) != 1 {
		t.Errorf("the log is:\n%s", log)
	}
}

func TestANewStoreSeesNoEarlierOnesHistory(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	h, _ := w.control()
	w.send(h, w.batch(counted(shop, w.now(), tally.Served, 3)))
	w.want(h, shop, "15m", 3)
	w.url = filepath.Join(w.folder, "another.db")
	h, _ = w.control()
	w.want(h, shop, "15m", 0)
}

func TestOriginsAreMergedWorstFirst(t *testing.T) {
	t.Parallel()
	answers := map[string]json.RawMessage{"odd": []byte(`"no list"`)}
	for i := range 30 {
		state := map[bool]wire.OriginState{true: wire.OriginDown, false: wire.OriginHealthy}[i == 27]
		answers[fmt.Sprint("n", i)] = fmt.Appendf(nil, `{"items": [{"group": "web", "url": "http://a", "nodes": [{"state": %q}]},
			{"group": "web", "url": "http://a", "nodes": [{"state": "unknown"}]}]}`, state)
	}
	got := MergeOrigins(answers)
	if len(got.Items) != 2 || len(got.Silent) != 1 {
		t.Fatalf("got %+v", got)
	}
	if first := got.Items[0]; len(first.Nodes) != wire.MaxOriginViews || first.Nodes[0].Node != "n27" || first.States[wire.OriginHealthy] != 29 {
		t.Errorf("got %+v", first)
	}
}

// BenchmarkSweep takes and stores a minute of each of 100,000 tenants.
func BenchmarkSweep(b *testing.B) {
	w := newWorld(b, "")
	h, _ := w.control()
	for b.Loop() {
		var series []byte
		for range 6 {
			w.seconds.Add(tally.Fine)
			series = append(series, counted(shop, w.now(), tally.Served, 1).Series...)
		}
		tallies := make([]wire.TenantTally, 100_000)
		for i := range tallies {
			tallies[i] = wire.TenantTally{Tenant: fmt.Sprint("t", i), Series: series}
		}
		w.send(h, w.batch(tallies...))
		testkit.Check(b, h.turn(b.Context(), h.waiting(), 0))
	}
}
