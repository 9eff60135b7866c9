package control

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const testSoak = time.Hour

// countLines is a CheckData for files with an entry on each line.
func countLines(_ wire.DataKind, content []byte) (DataFacts, error) {
	switch string(content) {
	case "bad":
		return DataFacts{}, &wire.LineError{Line: 7, Message: "it is bad; mend it"}
	case "panic":
		panic("out of range")
	case "wide":
		return DataFacts{Entries: 1, Warning: "it is wide"}, nil
	}
	return DataFacts{Entries: len(slices.Collect(bytes.Lines(content))), Summary: "lines"}, nil
}

// dataNode follows the plan for rules as an agent does. It refuses a file that says "poison".
type dataNode struct {
	*fakeNode
	state    wire.DataState
	target   wire.DataTarget
	says     string
	everSaid []string
}

func (n *dataNode) follow(f *dataFleet) {
	read := func(ref wire.DataRef) (string, bool) {
		var file strings.Builder
		if ref.SHA256 != "" {
			check(f.t, f.s.CopyDataFile(f.t.Context(), must(f.s.DataWithDigest(f.t.Context(), ref.SHA256)), &file))
		}
		if file.String() == "poison" {
			n.state.Failures = []wire.DataFailure{{DataRef: ref, Kind: wire.FailedTasting, Reason: "the taster stopped it"}}
		}
		return file.String(), file.String() != "poison"
	}
	plan := must(f.s.Notices(f.t.Context(), wire.NoticeRequest{Node: n.name, Stage: n.report.Stage, Data: "any", Standby: n.report.Standby}, 0)).Data
	if i := slices.IndexFunc(plan.Targets, func(t wire.DataTarget) bool { return t.Kind == wire.Rules }); i >= 0 {
		n.target = plan.Targets[i]
		if serve := n.target.Serve; serve != nil && *serve != n.state.Serving {
			n.says, _ = read(*serve)
			n.state.Serving, n.everSaid = *serve, append(n.everSaid, n.says)
		}
		if n.state.Step = n.target.Step; n.target.Prepare != nil {
			if _, sound := read(*n.target.Prepare); !sound {
				n.state.Step = ""
			}
		}
	}
	n.report.Data = []wire.DataState{n.state}
}

type dataFleet struct {
	*fakeFleet
	takers []*dataNode
}

func withDataFleet(t *testing.T, stages []int, test func(*dataFleet)) {
	withFleet(t, nil, func(fleet *fakeFleet) {
		f := &dataFleet{fakeFleet: fleet}
		f.reopen(fleet.s.options)
		for _, stage := range stages {
			f.join(stage)
		}
		test(f)
	})
}

// reopen replaces control.
func (f *dataFleet) reopen(options Options) {
	check(f.t, f.s.Close())
	options.CheckData, options.Soak = countLines, testSoak
	f.s = open(f.t, options)
}

func (f *dataFleet) join(stage int) *dataNode {
	n := &dataNode{fakeNode: newFakeNode(fmt.Sprint("n", len(f.nodes)), stage), state: wire.DataState{Kind: wire.Rules}}
	n.report.TakesData = true
	f.nodes, f.takers = append(f.nodes, n.fakeNode), append(f.takers, n)
	f.wait(0)
	return n
}

// wait moves the clock, and lets all happen that then can.
func (f *dataFleet) wait(d time.Duration) {
	f.clock.Add(d.Milliseconds())
	for before, now := uint64(0), head(f.s)+1; now != before; before, now = now, head(f.s)+1 {
		for _, n := range f.takers {
			if !n.down {
				n.follow(f)
			}
		}
		for _, n := range f.nodes {
			if !n.down {
				n.step(f.s)
			}
		}
	}
}

func (f *dataFleet) submit(content string, confirm bool) (wire.DataVersion, error) {
	return f.s.PutData(f.t.Context(), DataUpload{Kind: wire.Rules, File: strings.NewReader(content), Size: -1, Confirm: confirm})
}

func (f *dataFleet) put(content string) uint64 {
	v := must(f.submit(content, false))
	f.wait(0)
	return v.Version
}

func (f *dataFleet) finish(version uint64) wire.DataVersion {
	f.t.Helper()
	for i := 0; i < 8 && must(f.s.DataVersion(f.t.Context(), wire.Rules, version, 0)).State == wire.Rolling; i++ {
		f.wait(testBake)
	}
	return f.is(version, wire.Live, "")
}

func (f *dataFleet) is(version uint64, state wire.RolloutState, reason string) wire.DataVersion {
	f.t.Helper()
	v := must(f.s.DataVersion(f.t.Context(), wire.Rules, version, 0))
	if v.State != state || !strings.Contains(v.Reason, reason) {
		f.t.Fatalf("want %s for %q, got %+v", state, reason, v)
	}
	return v
}

// serve checks what each node serves, with commas between.
func (f *dataFleet) serve(want string) {
	f.t.Helper()
	var got []string
	for _, n := range f.takers {
		got = append(got, n.says)
	}
	if strings.Join(got, ",") != want {
		f.t.Fatalf("the nodes serve %q, want %q", got, want)
	}
}

func (f *dataFleet) fault(node int) {
	n := f.takers[node]
	n.state.Failures = []wire.DataFailure{{DataRef: n.state.Serving, Kind: wire.FailedGate, Reason: "it blocks too much"}}
	f.wait(0)
}

func TestDataGoesStageByStage(t *testing.T) {
	withDataFleet(t, []int{0, 1, 1}, func(f *dataFleet) {
		old := newFakeNode("old", 0)
		f.nodes = append(f.nodes, old)
		a := f.put("a")
		f.serve("a,,")

		// The first stage is asked again after its bake, also by a control that has just started.
		f.takers[0].state.Holding = "too early to tell"
		f.reopen(f.s.options)
		f.wait(testBake)
		f.is(a, wire.Rolling, "node n0 holds it: too early to tell")
		f.serve("a,,")
		f.takers[0].state.Holding, f.takers[0].down = "", true
		f.pass(testBake)
		f.is(a, wire.Rolling, "stage 0 has no live node")

		f.takers[0].down, f.takers[2].down = false, true
		f.pass(testBake)
		f.wait(0)
		f.serve("a,a,")
		if v := f.finish(a); !v.Watched || len(v.Lacking) != 2 || !strings.Contains(v.Lacking[0].Reason, "dead") || v.Lacking[1].Node != "old" {
			f.t.Errorf("got %+v", v)
		}
		f.takers[2].down = false
		f.join(2)
		f.serve("a,a,a,a")
	})
}

func TestAVerdictReturnsEveryStage(t *testing.T) {
	withDataFleet(t, []int{0, 1}, func(f *dataFleet) {
		first := f.put("first")
		f.fault(0)
		f.is(first, wire.RolledBack, "node n0, stage 0: it blocks too much")
		f.serve(",")
		good := f.put("good")
		f.finish(good)
		f.wait(testSoak)
		if !f.finish(good).Watched {
			f.t.Error("a version has soaked with no request")
		}
		f.takers[1].state.Tried = true
		if f.wait(0); !f.finish(good).Watched {
			f.t.Error("a version has soaked at its first request")
		}
		f.wait(testSoak)
		if f.fault(0); f.finish(good).Watched || f.takers[0].target.Watch {
			f.t.Error("a version that has soaked is still watched")
		}
		f.is(f.put("poison"), wire.Rejected, "the taster")
		f.finish(f.put("fair"))
		late := f.put("late")
		f.finish(late)
		f.fault(1)
		f.is(late, wire.RolledBack, "node n1")
		f.serve("fair,fair")
		f.fault(0)
		f.serve("good,good")
		if slices.Contains(f.takers[1].everSaid, "first") {
			f.t.Error("the second stage served what failed in the first")
		}
		page := must(f.s.Incidents(f.t.Context(), wire.IncidentQuery{}, nil))
		if len(page.Items) != 4 || !slices.ContainsFunc(page.Items, func(i wire.Incident) bool {
			return i.Kind == wire.BadData && strings.HasPrefix(i.Summary, "rules version 5 was rolled back, and version 4 is live")
		}) {
			f.t.Errorf("got %+v", page.Items)
		}
	})
}

func TestDataIsCheckedAndHeld(t *testing.T) {
	withDataFleet(t, []int{0}, func(f *dataFleet) {
		lines := func(n, width int) string { return strings.Repeat(strings.Repeat("x", width)+"\n", n) }
		for content, want := range map[string]string{"bad": "line 7: it is bad", "panic": "crashed the parser"} {
			if _, err := f.submit(content, true); err == nil || !strings.Contains(err.Error(), want) {
				f.t.Errorf("%s: %v", content, err)
			}
		}
		f.is(f.put(""), wire.Unconfirmed, "it is empty")
		live := f.put(lines(100, 1))
		f.is(live, wire.Rolling, "") // A lone node is watched too.
		f.finish(live)
		for content, reason := range map[string]string{lines(49, 1): "number 49, against 100", lines(201, 1): "201", lines(100, 500): "its size", "wide": "it is wide"} {
			f.is(f.put(content), wire.Unconfirmed, reason)
		}
		held := f.put("")
		if again := f.put(""); again != held {
			f.t.Errorf("the held file is version %d and %d", held, again)
		}
		f.serve(lines(100, 1))
		if _, err := f.s.ConfirmData(f.t.Context(), wire.Rules, wire.DataConfirmation{Version: held - 1}); err == nil {
			f.t.Error("a yes covered another version")
		}
		if v := must(f.submit(lines(100, 1), false)); !v.Unchanged || v.Version != live {
			f.t.Errorf("got %+v", v)
		}
		f.is(held, wire.Overtaken, "")

		f.finish(f.put(lines(50, 1)))
		f.put("a")
		f.finish(must(f.s.ConfirmData(f.t.Context(), wire.Rules, wire.DataConfirmation{})).Version)
		f.finish(f.put(lines(9, 1)))
		f.finish(must(f.submit("", true)).Version)
		f.serve("")
	})
}

func TestNewerDataOvertakesButNotForEver(t *testing.T) {
	withDataFleet(t, []int{0, 1}, func(f *dataFleet) {
		back := func(to *uint64) uint64 {
			defer f.wait(0)
			return must(f.s.RollBackData(f.t.Context(), wire.Rules, wire.DataRollback{To: to})).Version
		}
		a, b, c, d := f.put("a"), f.put("b"), f.put("c"), f.put("d")
		f.is(a, wire.Overtaken, "version 2")
		f.is(c, wire.Overtaken, "version 4")
		f.is(d, wire.Rolling, "version 2 is under way")
		f.finish(b)
		f.serve("d,b")
		f.put("e")
		f.finish(back(nil))
		f.serve("b,b")
		f.finish(f.put("f"))
		f.finish(back(nil))
		f.serve("b,b")
		f.finish(back(new(uint64)))
		f.serve(",")
		if _, err := f.s.RollBackData(f.t.Context(), wire.Rules, wire.DataRollback{To: &a}); err == nil {
			f.t.Error("rolled back to a version that was never live")
		}
		if got := f.takers[1].everSaid; slices.ContainsFunc(got, func(s string) bool { return s != "" && s != "b" && s != "f" }) {
			f.t.Errorf("the second stage served %q", got)
		}
	})
}

func TestDataFilesArePrunedAndRestored(t *testing.T) {
	withDataFleet(t, []int{0, 1}, func(f *dataFleet) {
		large := strings.Repeat("0123456789", 110_000)
		f.finish(f.put(large))
		for i := range wire.DataFilesKept + 1 {
			f.put(fmt.Sprint("held", i))
		}
		gone := wire.DataRef{SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte("held0"))), Size: 5}
		if err := f.s.store.CopyDataFile(f.t.Context(), gone, io.Discard); !errors.Is(err, store.ErrNoFile) {
			f.t.Errorf("an old file: %v", err)
		}
		file, key := backupFile(f.t, f.s), f.s.store.Key()
		f.finish(must(f.submit("later", true)).Version)

		// A new control takes nothing from the nodes, and a backup reaches them stage by stage.
		options := f.s.options
		options.Data, options.Database = "", ""
		f.reopen(options)
		f.wait(0)
		f.serve("later,later")
		must(restoreFile(f.t, f.s, file, key, ""))
		f.wait(0)
		f.serve(large + ",later")
		f.finish(1)
		f.serve(large + "," + large)

		apply(f.t, f.s, puts(site("shop", "shop.test")), "created")
		last := f.finish(must(f.submit("later", true)).Version).Version
		must(restoreFile(f.t, f.s, file, key, wire.ConfirmAny))
		f.finish(last + 1)
		f.serve(large + "," + large)
	})
}
