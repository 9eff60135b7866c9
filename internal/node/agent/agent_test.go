package agent

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// fakeControl serves its log in pages of two entries, and never waits.
type fakeControl struct {
	feed    wire.Feed
	reports []wire.Report
	// earlier is a log that the present one continues.
	earlier string
	// deaf is what Report fails with.
	deaf error
}

func (c *fakeControl) Feed(_ context.Context, log string, after uint64, _ time.Duration) (*wire.Feed, error) {
	page := c.feed
	page.Replay = log != page.Log && log != c.earlier || after > page.Head
	page.Entries = slices.DeleteFunc(slices.Clone(page.Entries), func(e wire.Entry) bool { return !page.Replay && e.Seq <= after })
	page.Entries = page.Entries[:min(2, len(page.Entries))]
	return &page, nil
}

func (c *fakeControl) Report(_ context.Context, _ string, report wire.Report) error {
	if c.deaf == nil {
		c.reports = append(c.reports, report)
	}
	return c.deaf
}

// put moves a tenant to the end of the log. With no origin it is deleted.
func (c *fakeControl) put(name, origin string) {
	c.feed.Head++
	entry := wire.Entry{Seq: c.feed.Head, Name: name, Version: c.feed.Head}
	if origin != "" {
		entry.Tenant = &tenant.Document{Name: name, Domains: []tenant.Domain{{Host: name + ".example"}}, Origins: []tenant.Origin{{URL: origin}}}
	}
	c.feed.Entries = append(slices.DeleteFunc(c.feed.Entries, func(e wire.Entry) bool { return e.Name == name }), entry)
}

const someOrigin = "http://localhost:1" // never dialled

// following is an agent whose steps the test takes.
type following struct {
	*agent
	t    *testing.T
	fake *fakeControl
}

func newFollowing(t *testing.T, tenants ...string) following {
	b, file, err := board.Create(1)
	testkit.Check(t, err)
	testkit.Check(t, file.Close())
	child := &node.Child{Config: node.Config{Data: t.TempDir()}, Board: b, Logger: slog.New(slog.DiscardHandler)}
	fake := &fakeControl{earlier: "empty", feed: wire.Feed{Format: wire.FeedFormat, Log: "first", Settled: true}}
	for _, name := range tenants {
		fake.put(name, someOrigin)
	}
	return following{newAgent(child, fake), t, fake}
}

func (f following) steps(count int) {
	f.t.Helper()
	for range count {
		testkit.Check(f.t, f.step(f.t.Context(), 0))
	}
}

// holds requires the versions of the tenants a, b, c and so on. Zero stands for none.
func (f following) holds(want ...uint64) {
	f.t.Helper()
	got := make([]uint64, len(want))
	for i := range got {
		if img, err := f.store.Image(string(rune('a' + i))); err == nil {
			got[i] = img.Version()
		}
	}
	if !slices.Equal(got, want) {
		f.t.Fatalf("the store holds versions %v, want %v", got, want)
	}
}

func TestNodeIsFilledOnlyAtTheHeadOfASettledLog(t *testing.T) {
	f := newFollowing(t, "a", "b", "c")
	f.fake.deaf = errors.New("control went away after the first page")
	if err := f.step(t.Context(), 0); err == nil || f.Board.Filled.Load() {
		t.Fatalf("short of the head: error %v, filled %v", err, f.Board.Filled.Load())
	}
	f.holds(1, 2, 0)
	f.fake.deaf = nil
	for _, settled := range []bool{false, true} {
		f.fake.feed.Settled = settled
		if f.steps(1); f.Board.Filled.Load() != settled {
			t.Fatalf("at the head, settled %v: filled is %v", settled, f.Board.Filled.Load())
		}
	}
	f.holds(1, 2, 3)
}

func TestATenantsLaterChangeReplacesItsEarlierInABatch(t *testing.T) {
	f := newFollowing(t, "a", "b")
	b := newBatch(f.cursor)
	testkit.Check(t, f.read(t.Context(), b, 0))
	f.fake.put("a", someOrigin)
	f.fake.put("b", "")
	testkit.Check(t, f.read(t.Context(), b, 0))
	testkit.Check(t, f.commit(t.Context(), b))
	f.holds(3, 0)
}

func TestABadEntryCostsOnlyItselfAndIsReportedAfterACrash(t *testing.T) {
	f := newFollowing(t, "a", "b")
	f.steps(1)
	f.fake.put("a", "gopher://nowhere")
	f.fake.put("b", someOrigin)
	f.fake.deaf = errors.New("control is down")
	if err := f.step(t.Context(), 0); !errors.Is(err, f.fake.deaf) {
		t.Fatal(err)
	}
	f.holds(1, 4)

	f.agent, f.fake.deaf, f.fake.reports = newAgent(f.Child, f.fake), nil, nil
	f.steps(1)
	if r := f.fake.reports[0]; r.Applied != 4 || len(r.Failures) != 1 || r.Failures[0].Seq != 3 || r.Failures[0].Reason == "" {
		t.Errorf("reported %+v", r)
	}
	if cursor := f.store.Cursor(); cursor != (store.Cursor{Log: "first", Seq: 4}) {
		t.Errorf("the cursor is %+v", cursor)
	}
}

func TestANameCannotLeaveTheStore(t *testing.T) {
	f := newFollowing(t, "a")
	f.steps(1)
	f.fake.put("../images/a", "")
	if f.steps(1); len(f.fake.reports[1].Failures) != 1 {
		t.Errorf("reported %+v", f.fake.reports[1])
	}
	f.holds(1)
}

func TestAnotherLogIsReadFromItsStartAndAnotherFormatNotAtAll(t *testing.T) {
	f := newFollowing(t, "a", "b")
	f.steps(1)
	f.fake.feed = wire.Feed{Format: wire.FeedFormat + 1, Log: "second"}
	f.fake.put("b", someOrigin)
	if f.step(t.Context(), 0) == nil {
		t.Error("an unknown format was accepted")
	}
	f.holds(1, 2)
	f.fake.feed.Format = wire.FeedFormat
	f.steps(1)
	f.holds(1, 1)
}

func TestMendWritesOnlyWhatIsDamagedAndAlreadyFollowed(t *testing.T) {
	f := newFollowing(t, "a", "b", "c", "d", "e")
	f.fake.put("b", "")
	f.steps(3)
	images := filepath.Join(f.Data, "node", "images")
	testkit.Check(t, os.Truncate(filepath.Join(images, "a"), 30))
	testkit.Check(t, os.Remove(filepath.Join(images, "e")))
	f.fake.put("f", someOrigin)
	sound := f.Board.Generation("c").Load()
	testkit.Check(t, f.mend(t.Context()))
	if f.holds(1, 0, 3, 4, 5, 0); f.Board.Generation("c").Load() != sound {
		t.Error("a sound image was written again")
	}
}

func TestARestartOfEitherSideReplaysNothing(t *testing.T) {
	f := newFollowing(t, "a", "b", "c")
	f.steps(1)
	f.fake.earlier, f.fake.feed.Log = "first", "second"
	f.fake.put("d", someOrigin)
	f.agent = newAgent(f.Child, f.fake)
	f.steps(2)
	if f.holds(1, 2, 3, 4); f.Board.Applied.Load() != 4 {
		t.Errorf("4 changes took %d writes", f.Board.Applied.Load())
	}
}

func TestACommitPastTheCursorIsUndoneByARestore(t *testing.T) {
	f := newFollowing(t, "a")
	f.steps(1)
	copied := f.fake.feed
	copied.Entries = slices.Clone(copied.Entries)
	f.fake.put("a", someOrigin)
	f.fake.deaf = errors.New("control is down")
	if err := f.step(t.Context(), 0); !errors.Is(err, f.fake.deaf) {
		t.Fatal(err)
	}
	f.holds(2)
	f.agent, f.fake.deaf, f.fake.feed = newAgent(f.Child, f.fake), nil, copied
	f.steps(1)
	f.holds(1)
}

func TestStraysServeOnAndAreToldOnceAReplayHasSettled(t *testing.T) {
	f := newFollowing(t, "a", "b", "c", "d")
	var log strings.Builder
	f.Logger = slog.New(slog.NewTextHandler(&log, nil))
	f.steps(1)
	f.fake.feed = wire.Feed{Format: wire.FeedFormat, Log: "second"}
	f.fake.put("b", someOrigin)
	if f.steps(2); log.Len() > 0 {
		t.Fatalf("before control had settled: %s", &log)
	}
	f.agent = newAgent(f.Child, f.fake)
	f.fake.put("d", "gopher://nowhere")
	f.fake.feed.Settled = true
	f.steps(2)
	f.agent = newAgent(f.Child, f.fake)
	f.steps(1)
	if text := log.String(); strings.Count(text, "bulkhead delete") != 1 || !strings.Contains(text, `count=2 first="[a c]"`) {
		t.Errorf("the log is %s", text)
	}
	f.holds(1, 1, 3, 4)
}
