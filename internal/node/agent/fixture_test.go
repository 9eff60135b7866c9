package agent

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/placement"
	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

var (
	errPoison = errors.New("the taster stopped it")
	errDown   = errors.New("control is down")
)

// rig is a node's agent in a world, which can be stopped and started again.
type rig struct {
	*world
	t      *testing.T
	child  *node.Child
	store  *store.Store
	places *placement.Map
	agent  *agent
	stop   func()
	logged bytes.Buffer
}

// newRig returns a rig that has not been started.
func newRig(t *testing.T, entries ...wire.Entry) *rig {
	t.Parallel()
	b, file, err := board.Create(1)
	testkit.Check(t, err)
	testkit.Check(t, file.Close())
	b.Workers[0].SetState(board.Running)
	r := &rig{world: newWorld(), t: t}
	r.child = &node.Child{Config: node.Config{Data: t.TempDir()}, Service: node.Service{Role: node.Agent}, Board: b, Logger: slog.New(slog.NewTextHandler(r, nil))}
	r.store = store.Open(r.child.Data)
	r.child.Seed, err = r.store.Prepare()
	testkit.Check(t, err)
	r.places = placement.New(r.store, b, r.child.Seed, 1)
	r.put(entries...)
	return r
}

// startRig returns a rig that has caught up.
func startRig(t *testing.T, entries ...wire.Entry) *rig {
	r := newRig(t, entries...)
	r.start()
	r.caughtUp()
	return r
}

func (r *rig) Write(line []byte) (int, error) {
	r.with(func() { r.logged.Write(line) })
	return len(line), nil
}

func (r *rig) start() {
	r.with(func() { r.reports, r.requests = nil, nil })
	a := newAgent(r.child, r.world)
	a.shield, a.tasters, a.orders, r.agent = r.world, r.world, r.world, a
	a.stock.Take(nil) // the world has no notices
	a.resume()
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		a.run(ctx)
	}()
	r.stop = func() { cancel(); <-ended }
	r.t.Cleanup(r.stop)
}

func (r *rig) restart() {
	r.stop()
	r.start()
}

// await waits for a condition, which may read the world.
func (r *rig) await(what string, condition func() bool) {
	r.t.Helper()
	testkit.Eventually(r.t, what, func() (holds bool) {
		r.with(func() { holds = condition() })
		return holds
	})
}

// reported waits until the latest report is as wanted, and returns it.
func (r *rig) reported(what string, wanted func(wire.Report) bool) (report wire.Report) {
	r.t.Helper()
	r.await("a report says that "+what, func() bool {
		if len(r.reports) == 0 {
			return false
		}
		report = r.reports[len(r.reports)-1]
		return wanted(report)
	})
	return report
}

func (r *rig) caughtUp() wire.Report {
	r.t.Helper()
	return r.reported("the node has caught up", func(report wire.Report) bool {
		return report.Log == r.log && report.Applied == uint64(len(r.entries)) && report.Unfit == ""
	})
}

// follows logs entries, and waits until the node has taken them.
func (r *rig) follows(entries ...wire.Entry) wire.Report {
	r.t.Helper()
	r.put(entries...)
	return r.caughtUp()
}

// releases lists what the store serves, as NAME/RELEASE.
func (r *rig) releases() (all []string) {
	tenants, _ := r.store.Tenants()
	for name := range tenants {
		if img, err := r.store.Image(name); err == nil {
			all = append(all, label(name, img.Release()))
		}
	}
	slices.Sort(all)
	return all
}

func (r *rig) serves(want string) {
	r.t.Helper()
	if got := strings.Join(r.releases(), " "); got != want {
		r.t.Fatalf("the store serves %q, want %q", got, want)
	}
}

func (r *rig) comesToServe(want string) {
	r.t.Helper()
	testkit.Eventually(r.t, "the store serves "+want, func() bool { return strings.Join(r.releases(), " ") == want })
}

// has requires one of the world's lists to hold these words, in any order.
func (r *rig) has(what string, list *[]string, want string) {
	r.t.Helper()
	var got string
	r.with(func() { got = strings.Join(slices.Sorted(slices.Values(*list)), " ") })
	if got != want {
		r.t.Fatalf("%s: %q, want %q", what, got, want)
	}
}

// failed requires the releases that this agent has reported as failures.
func (r *rig) failed(want string) {
	r.t.Helper()
	var all []string
	r.with(func() {
		for _, report := range r.reports {
			for _, failure := range report.Failures {
				all = append(all, label(failure.Name, failure.Release))
			}
		}
	})
	slices.Sort(all)
	all = slices.Compact(all)
	r.has("failures", &all, want)
}

// finds requires a client of host to get a tenant, or a status.
func (r *rig) finds(host string, want any) {
	r.t.Helper()
	if got := r.find(host); got != want {
		r.t.Fatalf("%s leads to %v, want %v", host, got, want)
	}
}

func (r *rig) comesToFind(host string, want any) {
	r.t.Helper()
	testkit.Eventually(r.t, host+" leads where it should", func() bool { return r.find(host) == want })
}

func (r *rig) find(host string) any {
	place, failure := r.places.Find([]byte(host))
	if failure != nil {
		return failure.Cause.Status()
	}
	return place.Tenant
}

func (r *rig) path(name string) string { return filepath.Join(r.child.Data, "node", name) }

func (r *rig) staged() int {
	files, _ := os.ReadDir(r.path("staging"))
	return len(files)
}
