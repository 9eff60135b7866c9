package pool

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// rig is a pool and its Observer.
type rig struct {
	*Pool
	unobserved
	t *testing.T

	seen sync.Mutex
	// tenants has each process that has not ended, ready whether it has said Hello.
	tenants    map[int]string
	ready      map[int]bool
	spawned    []int
	ended      [Endings]int
	complaints int
	// onSpawn, unless nil, gets each new process.
	onSpawn func(pid int)
}

// newRig's sandboxes are fakes, unless options name a program. None may outlast the test.
func newRig(t *testing.T, options Options) *rig {
	r := &rig{t: t, tenants: map[int]string{}, ready: map[int]bool{}}
	options.Observer = r
	r.Pool = New(options)
	t.Cleanup(func() {
		r.Close()
		for _, pid := range r.spawned {
			if exists(pid) {
				t.Errorf("process %d is left", pid)
			}
		}
		if len(r.tenants) > 0 {
			t.Errorf("no end was reported for %v", r.tenants)
		}
	})
	return r
}

func (r *rig) note(change func()) {
	r.seen.Lock()
	defer r.seen.Unlock()
	change()
}

func (r *rig) Spawned(pid int) {
	r.note(func() {
		if r.tenants[pid], r.spawned = "", append(r.spawned, pid); r.onSpawn != nil {
			r.onSpawn(pid)
		}
	})
}

func (r *rig) Changed(pid int, tenant string, _ bool) {
	r.note(func() {
		if was := r.tenants[pid]; was != "" && was != tenant {
			r.t.Errorf("process %d went from %q to %q", pid, was, tenant)
		}
		r.tenants[pid], r.ready[pid] = tenant, true
	})
}

func (r *rig) Ended(pid int, why Ending) {
	r.note(func() {
		delete(r.tenants, pid)
		r.ended[why]++
	})
}

func (r *rig) CannotStart(error) { r.note(func() { r.complaints++ }) }

func (r *rig) endings(why Ending) (n int) {
	r.note(func() { n = r.ended[why] })
	return n
}

// of returns a tenant's processes, or with "" the blanks.
func (r *rig) of(tenant string) (pids []int) {
	r.note(func() {
		pids = slices.DeleteFunc(slices.Collect(maps.Keys(r.tenants)), func(pid int) bool { return r.tenants[pid] != tenant || !r.ready[pid] })
	})
	return pids
}

// signal sends a signal to every process, and with always to each new one too.
func (r *rig) signal(signal unix.Signal, always bool) {
	send := func(pid int) { _ = unix.Kill(pid, signal) }
	r.note(func() {
		for pid := range r.tenants {
			send(pid)
		}
		if always {
			r.onSpawn = send
		}
	})
}

// inspect gives look a tenant's record, under the pool's lock.
func (r *rig) inspect(tenant string, look func(*owner)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if o := r.owners[sandbox.Owner{Tenant: tenant}]; o != nil {
		look(o)
	}
}

func (r *rig) awaitQueue(tenant string, length int) {
	r.t.Helper()
	r.await("a queue", func() (reached bool) {
		r.inspect(tenant, func(o *owner) { reached = len(o.queue) == length })
		return reached
	})
}

func (r *rig) await(what string, done func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("still waiting for %s", what)
		}
	}
}

// expect runs a job, which must end in cause.
func (r *rig) expect(j sandbox.Job, cause sandbox.Cause) sandbox.Outcome {
	r.t.Helper()
	outcome := r.Run(j)
	if f := outcome.Failure; (f == nil) != (cause == 0) || f != nil && f.Cause != cause {
		r.t.Errorf("%s's %q: want %s, got %+v", j.Owner.Tenant, j.Script.Source, cause, outcome.Failure)
	}
	if outcome.Event == nil {
		outcome.Event = &sandbox.Event{}
	}
	return outcome
}

// pid returns the process in which a tenant's plain script runs.
func (r *rig) pid(tenant string) int {
	r.t.Helper()
	pid, _ := strconv.Atoi(r.expect(job(tenant, "plain"), 0).Event.URI)
	return pid
}

// hold keeps a tenant's sandbox at work until release is called, which awaits the job.
func (r *rig) hold(tenant string) (release func()) {
	r.pid(tenant)
	j, done := job(tenant, "hold"), make(chan struct{})
	j.Event.URI = filepath.Join(r.t.TempDir(), "go")
	go func() {
		defer close(done)
		r.expect(j, 0)
	}()
	r.await("the job to begin", func() (begun bool) {
		r.inspect(tenant, func(o *owner) { begun = len(o.idle) == 0 })
		return begun
	})
	return func() {
		_ = os.WriteFile(j.Event.URI, nil, 0o600)
		<-done
	}
}

// patience is enough for a saturated machine.
const patience = time.Minute

func job(tenant, source string) sandbox.Job {
	program := &sandbox.Program{
		Owner: sandbox.Owner{Tenant: tenant}, Script: &sandbox.Script{Name: "a.js", Source: source},
		Data: &sandbox.Data{}, Timeout: sandbox.MaxTimeout,
	}
	program.ScriptDigest, program.DataDigest = program.Script.Digest(), program.Data.Digest()
	event := &sandbox.Event{Method: "GET", URI: "/", Origin: sandbox.NoOrigin, Headers: []sandbox.Pair{{Name: "host", Value: "a.test"}}}
	return sandbox.Job{Program: program, Event: event, Deadline: time.Now().Add(patience)}
}

// exists is true of a zombie too.
func exists(pid int) bool { return unix.Kill(pid, 0) == nil }

// runner is a fallback.
type runner func(sandbox.Job) sandbox.Outcome

func (run runner) Run(j sandbox.Job) sandbox.Outcome { return run(j) }

func peer(sandbox.Job) sandbox.Outcome {
	return sandbox.Outcome{Result: sandbox.Result{Event: &sandbox.Event{}}, Node: "peer"}
}
