package stock

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/platform"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// rig is a keeper with a worker's view, and stands in for control and the taster. Version n lists 192.0.2.n.
type rig struct {
	*Keeper
	t    *testing.T
	data string
	view *platform.View
	stop func()
	// files has their contents by digest, and failure is what tasting ends with.
	files   sync.Map
	failure atomic.Pointer[error]
	steps   int
}

func startRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{t: t, data: t.TempDir(), stop: func() {}}
	r.restart()
	return r
}

// restart is that of the whole node.
func (r *rig) restart() {
	r.stop()
	b, file, err := board.Create(1)
	testkit.Check(r.t, errors.Join(err, file.Close()))
	child := &node.Child{Board: b, Logger: slog.New(slog.DiscardHandler)}
	child.Data = r.data
	r.view = platform.NewView(platform.Options{Folder: platform.FolderIn(r.data), Board: b})
	r.Keeper = New(Options{Child: child, Download: r.download, Taste: r.taste, CountTenants: func(limit int) int { return limit }, News: func() {}})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx) })
	r.stop = func() { cancel(); running.Wait() }
	r.t.Cleanup(r.stop)
}

func (r *rig) download(_ context.Context, digest string, w io.Writer) error {
	text, _ := r.files.Load(digest)
	_, err := fmt.Fprint(w, text)
	return err
}

func (r *rig) taste(_ context.Context, kind wire.DataKind, source, target string) (string, error) {
	if err := r.failure.Load(); err != nil {
		return "", *err
	}
	text, _ := os.ReadFile(source)
	prepared, err := platform.Prepare(kind, text)
	if err != nil {
		return err.Error(), nil //nolint:nilerr // that is the verdict
	}
	return "", os.WriteFile(target, prepared.Bytes, 0o600)
}

func address(n uint64) netip.Addr { return netip.MustParseAddr(fmt.Sprint("192.0.2.", n)) }

func (r *rig) version(n uint64) *wire.DataRef {
	text := fmt.Sprint("192.0.2.", n)
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
	r.files.LoadOrStore(digest, text)
	return &wire.DataRef{Version: n, SHA256: digest, Size: int64(len(text))}
}

func (r *rig) order(target wire.DataTarget) string {
	r.steps++
	target.Kind, target.Step = wire.Reputation, fmt.Sprint(r.steps)
	r.Take(&wire.DataPlan{Targets: []wire.DataTarget{target}})
	return target.Step
}

func (r *rig) await(what string, holds func(wire.DataState) bool) {
	r.t.Helper()
	testkit.Eventually(r.t, what, func() bool {
		var report wire.Report
		r.Fill(&report)
		return len(report.Data) == 1 && holds(report.Data[0])
	})
}

func (r *rig) carryOut(target wire.DataTarget) {
	r.t.Helper()
	step := r.order(target)
	r.await("the step is done", func(s wire.DataState) bool { return s.Step == step })
}

// request is one from the address that version n lists.
func (r *rig) request(n uint64) (blocked bool) {
	use := &platform.Use{View: r.view}
	blocked = use.Contains(address(n))
	use.Weigh("shop", address(n), board.Now(), blocked, func(_ int, earlier *platform.Use) platform.Retrial {
		if earlier.Contains(address(n)) {
			return platform.StoppedBefore
		}
		return platform.ShutOut // so that one client's word counts
	})
	return blocked
}

func (r *rig) expectServing(want uint64) {
	r.t.Helper()
	for n := range uint64(6) {
		if listed := (&platform.Use{View: r.view}).Contains(address(n)); listed != (n == want) {
			r.t.Fatalf("version %d should serve, but %s is listed: %v", want, address(n), listed)
		}
	}
}

func (r *rig) held() []string {
	names, _ := filepath.Glob(r.folder.Join("reputation*"))
	return names
}

func TestVersionsAreStagedServedAndSweptUp(t *testing.T) {
	r := startRig(t)
	r.Board.Filled.Store(true)
	r.Board.Workers[0].SetState(board.Running)
	if r.Board.Ready() {
		t.Error("a new node is ready before it has its data")
	}
	r.carryOut(wire.DataTarget{Serve: r.version(1)})
	if !r.Board.Ready() {
		t.Error("the node is not ready")
	}
	for n := uint64(2); n <= 4; n++ {
		r.carryOut(wire.DataTarget{Serve: r.version(n - 1), Prepare: r.version(n)})
		r.expectServing(n - 1)
		r.carryOut(wire.DataTarget{Serve: r.version(n), Watch: true, Fallback: r.version(n - 1)})
		r.expectServing(n)
	}
	if held := r.held(); len(held) != 2 {
		t.Errorf("the folder has %q", held)
	}
	r.restart()
	r.expectServing(4)
}

func TestAFailedVersionIsUndoneWithoutControlAndStaysUndone(t *testing.T) {
	r := startRig(t)
	r.carryOut(wire.DataTarget{Serve: r.version(1)})
	rolling := wire.DataTarget{Serve: r.version(2), Watch: true, Fallback: r.version(1)}
	r.carryOut(rolling)
	r.restart()
	testkit.Eventually(t, "it is undone", func() bool { return !r.request(2) })
	r.await("it is reported", func(s wire.DataState) bool { return len(s.Failures) == 1 })
	r.restart()
	r.carryOut(rolling)
	r.expectServing(1)
	r.await("it is reported again", func(s wire.DataState) bool {
		return s.Serving.Version == 1 && len(s.Failures) == 1 && s.Failures[0].Kind == wire.FailedGate
	})
}

func TestARestartShowsWorkersAllKindsAtOnce(t *testing.T) {
	r := startRig(t)
	r.carryOut(wire.DataTarget{Serve: r.version(1)})
	r.restart()
	if epoch := r.Board.Platform.Epoch.Load(); epoch != 1 {
		t.Errorf("the epoch moved %d times, so a worker could have found a kind missing", epoch)
	}
	r.expectServing(1)
}

func TestCrashesUndoAVersionAndClearItsTenants(t *testing.T) {
	r := startRig(t)
	r.carryOut(wire.DataTarget{Serve: r.version(1)})
	r.carryOut(wire.DataTarget{Serve: r.version(2), Watch: true, Fallback: r.version(1)})
	r.request(9)
	for _, tenant := range []string{"a", "b", "c"} {
		r.Board.Vitals.Exits.Add(board.Exit{At: board.Now(), PID: os.Getpid(), Crashed: true, Tasks: []board.Task{{Tenant: tenant, Phase: board.Routing}}})
	}
	r.await("it fails", func(s wire.DataState) bool { return len(s.Failures) == 1 && s.Failures[0].Kind == wire.FailedCrashing })
	if r.expectServing(1); !r.Board.Vitals.Exits.Settled(3) || r.Board.Platform.Pardon.Load() == 0 {
		t.Error("the crashes are left to be blamed on tenants")
	}
}

func TestOnlyTheTasterRefusesAVersion(t *testing.T) {
	r := startRig(t)
	r.carryOut(wire.DataTarget{Serve: r.version(1)})
	holds := func(why string) {
		r.await("it holds", func(s wire.DataState) bool { return strings.Contains(s.Holding, why) && len(s.Failures) == 0 })
	}
	r.files.Store(r.version(2).SHA256, "192.0.2.7")
	r.order(wire.DataTarget{Serve: r.version(1), Prepare: r.version(2)})
	holds("digest")

	r.failure.Store(new(error(unix.ENOSPC)))
	step := r.order(wire.DataTarget{Serve: r.version(1), Prepare: r.version(3)})
	holds("no space")
	if _, full := r.Fill(new(wire.Report)); !full {
		t.Error("the disk is not said to be full")
	}
	r.failure.Store(nil)
	r.await("it goes on by itself", func(s wire.DataState) bool { return s.Step == step && s.Holding == "" })

	r.order(wire.DataTarget{Serve: r.version(1), Prepare: r.version(300)})
	r.await("it is refused", func(s wire.DataState) bool { return len(s.Failures) == 1 && s.Failures[0].Kind == wire.FailedTasting })
	r.expectServing(1)
}

func TestAFileThatIsWrittenOverIsMended(t *testing.T) {
	r := startRig(t)
	r.carryOut(wire.DataTarget{Serve: r.version(1)})
	r.expectServing(1)
	other, err := platform.Prepare(wire.Reputation, []byte("192.0.2.3"))
	testkit.Check(t, err)
	testkit.Check(t, os.WriteFile(r.held()[0], other.Bytes, 0o600))
	testkit.Check(t, os.Chtimes(r.held()[0], time.Time{}, time.Unix(1, 0))) // the file system's clock is coarse
	testkit.Eventually(t, "it is mended", func() bool { return r.Board.Platform.Kinds[platform.Reputation].Mends.Load() > 0 && r.request(1) })
	r.expectServing(1)
}
