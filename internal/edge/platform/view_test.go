package platform

import (
	"bytes"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/waf/managed"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

var first, second = netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")

// rig is a worker's view, and stands in for its agent.
type rig struct {
	*View
	t *testing.T
}

func newRig(t *testing.T) rig {
	b, file, err := board.Create(1)
	testkit.Check(t, err)
	testkit.Check(t, file.Close())
	return rig{NewView(Options{Folder: Folder(t.TempDir()), Board: b}), t}
}

func (r rig) write(kind wire.DataKind, source string) File {
	data := []byte(source)
	if kind != wire.Rules {
		prepared, err := Prepare(kind, data)
		testkit.Check(r.t, err)
		data = prepared.Bytes
	}
	file, _ := Identify(bytes.NewReader(data))
	testkit.Check(r.t, os.WriteFile(r.folder.Path(kind, file), data, 0o600))
	return file
}

func (r rig) publish(kind int, current, previous File, trial uint64) {
	slot := &r.board.Kinds[kind]
	slot.Current.Store(uint64(current))
	slot.Previous.Store(uint64(previous))
	slot.BeginTrial(trial)
	r.board.Epoch.Add(1)
}

func (r rig) use() *Use { return &Use{View: r.View} }

func TestARequestKeepsItsVersionWhichIsThenReleased(t *testing.T) {
	r := newRig(t)
	old, next := r.write(wire.Reputation, first.String()), r.write(wire.Reputation, second.String())
	r.publish(Reputation, old, 0, 0)
	early := r.use()
	early.Contains(first)
	r.publish(Reputation, next, old, 0)
	if late := r.use(); late.Contains(first) || !late.Contains(second) {
		t.Error("a new request does not meet the new version")
	}
	if runtime.GC(); !early.Contains(first) || early.Contains(second) {
		t.Error("a request has lost its version")
	}
	if allocs := testing.AllocsPerRun(10, func() { *early = Use{View: r.View}; early.Contains(first) }); allocs > 0 {
		t.Errorf("a look-up allocates %v times", allocs)
	}
	testkit.Eventually(t, "only the new version is mapped", func() bool {
		runtime.GC()
		maps, _ := os.ReadFile("/proc/self/maps")
		return !bytes.Contains(maps, []byte(r.folder.Path(wire.Reputation, old))) && bytes.Contains(maps, []byte(r.folder.Path(wire.Reputation, next)))
	})
	runtime.KeepAlive(r)
}

func TestDamageIsNeverTakenForAnAnswer(t *testing.T) {
	for name, c := range map[string]struct {
		mapped bool
		damage func(path string) error
	}{
		"lost":                      {false, os.Remove},
		"cut short":                 {false, func(path string) error { return os.Truncate(path, 9) }},
		"emptied under its mapping": {true, func(path string) error { return os.Truncate(path, 0) }},
		"cut under its mapping":     {true, func(path string) error { return os.Truncate(path, 9) }},
		"a bit flipped": {false, func(path string) error {
			data, _ := os.ReadFile(path)
			data[len(data)/2] ^= 1
			return os.WriteFile(path, data, 0o600)
		}},
	} {
		for _, earlier := range []bool{false, true} {
			r := newRig(t)
			current, previous := r.write(wire.Reputation, first.String()), File(0)
			if earlier {
				previous = r.write(wire.Reputation, second.String())
			}
			if r.publish(Reputation, current, previous, 0); c.mapped {
				r.use().Contains(first)
			}
			testkit.Check(t, c.damage(r.folder.Path(wire.Reputation, current)))
			use := r.use()
			if listed := use.Contains(second); listed != earlier || (use.Err() == nil) != earlier {
				t.Errorf("%s, with an earlier version %v: listed %v, error %v", name, earlier, listed, use.Err())
			}
			if r.board.Kinds[Reputation].Unreadable.Load() != uint64(current) {
				t.Errorf("%s: the agent is not told", name)
			}
			other := r.use()
			if other.Classify(nil, first); other.Err() != nil {
				t.Errorf("%s: a request for another kind fails: %v", name, other.Err())
			}
		}
	}
}

func TestNewRulesWaitToBeCompiledAndUndoneOnesDoNot(t *testing.T) {
	if testkit.Race {
		t.Skip("compiling takes too long")
	}
	r := newRig(t)
	bad := r.write(wire.Rules, `SecAction "id:10001,phase:1,deny"`)
	r.publish(Rules, 0, 0, 0)
	if r.use().Rules() != managed.Builtin() {
		t.Fatal("with no data, the rules are not the built-in ones")
	}
	r.publish(Rules, bad, 0, 1)
	if rules := r.use().Rules(); rules != managed.Builtin() {
		t.Error("a request waited for the new rules")
	}
	testkit.Eventually(t, "the new rules serve", func() bool { r.Look(); return r.board.Rules[0].Load() == uint64(bad)+1 })
	if r.use().Rules() == managed.Builtin() || managed.Builtin().Ready() == nil {
		t.Error("the new rules do not serve, or the earlier ones are not at hand")
	}
	r.publish(Rules, 0, 0, 0)
	if r.use().Rules() != managed.Builtin() {
		t.Error("the undone rules still serve")
	}
}

func TestWeighingAsksThePreviousVersion(t *testing.T) {
	r := newRig(t)
	r.publish(Reputation, r.write(wire.Reputation, "192.0.2.0/24"), r.write(wire.Reputation, first.String()), 1)
	r.publish(GeoIP, 0, 0, 1)
	for _, client := range []netip.Addr{first, second, netip.MustParseAddr("198.51.100.1")} {
		use := r.use()
		use.Weigh("shop", client, board.Now(), use.Contains(client), func(_ int, earlier *Use) Retrial {
			return map[bool]Retrial{true: StoppedBefore, false: Harmed}[earlier.Contains(client)]
		})
	}
	got := r.board.Kinds[Reputation].Tally("shop")
	if got.Judged.Load() != 3 || got.Flagged.Load() != 2 || got.Harmed.Load() != 1 || got.Victims.Load() != board.ClientBit(second) {
		t.Errorf("the tally is %+v", got)
	}
	if r.board.Kinds[GeoIP].Tally("shop").Judged.Load() != 0 {
		t.Error("a kind that was not consulted is judged")
	}
}

func TestLostRecordsLeaveTheNewestFileServing(t *testing.T) {
	r := newRig(t)
	r.write(wire.Reputation, first.String())
	testkit.Check(t, os.WriteFile(r.folder.Join(RecordsName), []byte(`{"reput`), 0o600))
	if !r.use().Contains(first) {
		t.Error("the list is forgotten")
	}
}

func TestExerciseRefusesWhatWouldShutEveryoneOut(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct {
		kind         wire.DataKind
		source, want string
	}{
		{wire.Reputation, "192.0.2.0/24\n10.0.0.0/8\n64.0.0.0/4", ""},
		{wire.Reputation, "0.0.0.0/1\n128.0.0.0/2", "% of public IPv4"},
		{wire.Reputation, "2000::/3", "100% of public IPv6"},
		{wire.Rules, `SecRule REQUEST_FILENAME "@streq /upload" "id:10001,phase:1,deny"`, ""},
		{wire.Rules, `SecRule REQUEST_METHOD "@streq GET" "id:10001,phase:1,deny"`, "blocks 8 of 12 ordinary requests, such as GET /, by rule 10001"},
	} {
		if c.kind == wire.Rules && testkit.Race {
			continue
		}
		file := r.write(c.kind, c.source)
		err := Exercise(c.kind, r.folder.Path(c.kind, file), file, func() {})
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.source, err, c.want)
		}
	}
}
