package drill

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// This file has the plays in which tenants have actions.

var (
	//go:embed scripts/light.js
	lightScript string
	//go:embed scripts/runaway.js
	runawayScript string
)

// runawayKinds follow runawayPrefix in the paths at which the culprit's script runs away.
var runawayKinds = []string{"loop", "allocation", "recursion", "regexp", "builtin"}

const (
	runawayPrefix = "/run/"
	provokeEvery  = 25 * time.Millisecond
	// maxStops is well past the failures in a row that open a breaker in each of a shard's workers.
	maxStops = 50
	// strikeEvery is less than a sandbox takes to start.
	strikeEvery = 2 * time.Millisecond
)

func (s *stage) giveActions(bystanders []rig.Document) {
	for i, document := range bystanders {
		action := rig.Document{"code": lightScript}
		if s.seen.strict[s.bystanders[i]] {
			action["on_error"] = "fail"
		}
		document.WithAction("/", action)
	}
}

// gatherRuns waits until the log has caught up with the bystanders' requests.
func (s *stage) gatherRuns(ctx context.Context) {
	answered := s.seen.bystanders.Where(func(sample rig.Sample) bool { return sample.Edge == s.node.Edge && sample.Status != 0 })
	await(ctx, func() bool { return len(s.node.Runs().Where(ofBystander)) >= len(answered)+len(s.harmedTenants()) })
	s.seen.runs = s.node.Runs().Since(s.seen.struck)
}

// harmedTenants returns the bystanders whose clients go to the harmed node.
func (s *stage) harmedTenants() map[string]bool {
	tenants := map[string]bool{}
	for _, run := range s.node.Runs().Where(ofBystander) {
		tenants[run.Tenant] = true
	}
	return tenants
}

// sighted reaches a milestone with the first run since the fault that fits, if there is one.
func (s *stage) sighted(m milestone, text string, fits func(rig.Run) bool) bool {
	runs := s.node.Runs()
	i := slices.IndexFunc(runs, func(run rig.Run) bool { return run.Time.After(s.seen.struck) && fits(run) })
	if i >= 0 {
		s.watch.reach(m, runs[i].Time.Add(runs[i].Took), text)
	}
	return i >= 0
}

func (s *stage) actionLoop(ctx context.Context) error {
	shard, err := s.populateWithCulprit(ctx, s.fleet.Tenant(culprit).WithAction(runawayPrefix, rig.Document{"code": runawayScript}))
	if err == nil {
		err = s.begin(ctx)
	}
	if err != nil {
		return err
	}
	// While every other run passes, the breaker stays closed, and the bounds are the only defence.
	var mixed, pure []string
	for _, kind := range runawayKinds {
		mixed, pure = append(mixed, runawayPrefix+"none", runawayPrefix+kind), append(pure, runawayPrefix+kind)
	}
	s.inject(time.Now(), "%s, on %s, is sent requests of which every other makes its script run away", culprit, shard)
	if err := s.provoke(ctx, mixed); err != nil {
		return err
	}
	if err := rig.Pause(ctx, s.Duration); err != nil {
		return err
	}
	await(ctx, func() bool { return len(s.runaways.Samples()) >= len(mixed) })
	s.watch.note(time.Now(), "every request makes it run away")
	if err := s.provoke(ctx, pure); err != nil {
		return err
	}
	s.awaitBreaker(ctx)
	return nil
}

// provoke has one client ask for the culprit's paths in turn.
func (s *stage) provoke(ctx context.Context, paths []string) (err error) {
	s.endRunaways()
	client := *s.visitor(s.node, culprit)
	client.Paths, client.Every = paths, provokeEvery
	s.runaways, err = rig.StartLoad(ctx, []rig.Client{client})
	return err
}

// endRunaways does not wait for the client, which may be far behind.
func (s *stage) endRunaways() {
	if s.runaways != nil {
		s.seen.attack, s.runaways = append(s.seen.attack, s.runaways.Abandon()...), nil
	}
}

// awaitBreaker waits anew after each stopped run, since a busy machine leaves the culprit little CPU.
func (s *stage) awaitBreaker(ctx context.Context) {
	stops := func() int { return len(s.node.Runs().Where(stopped)) }
	open := func() bool {
		return s.sighted(switchedOff, "its action is switched off", func(run rig.Run) bool {
			return run.Tenant == culprit && run.Outcome == sandbox.SwitchedOff.String()
		})
	}
	for range maxStops {
		before := stops()
		if !await(ctx, func() bool { return open() || stops() > before }) || open() {
			break
		}
	}
	s.seen.contained = s.watch.when(switchedOff)
}

func (s *stage) sandboxDown(ctx context.Context) error {
	s.seen.strict = map[string]bool{}
	for i, name := range rig.Names(bystanderPrefix, s.Tenants) {
		s.seen.strict[name] = i%2 == 1
	}
	if err := s.populate(ctx); err != nil {
		return err
	}
	if err := s.begin(ctx); err != nil {
		return err
	}
	peer := s.fleet.Nodes[1].Name
	for _, signal := range []unix.Signal{unix.SIGKILL, unix.SIGSTOP} {
		began := time.Now()
		s.inject(began, "every sandbox of %s is %s, and each new one as it appears", s.node.Name, signalWords[signal])
		if err := s.keepDown(ctx, signal, func() bool {
			return time.Since(began) > s.Duration/2 && (time.Since(s.seen.struck) > rig.Patience ||
				s.sighted(borrowed, peer+" runs its actions", func(run rig.Run) bool { return run.OK() && run.Peer == peer }))
		}); err != nil {
			return err
		}
	}
	s.seen.released = time.Now()
	s.watch.note(s.seen.released, "its sandboxes are left alone")
	s.awaitOwnSandboxes(ctx)
	return nil
}

// keepDown signals each sandbox that the node lists, once, until it is done.
func (s *stage) keepDown(ctx context.Context, signal unix.Signal, done func() bool) error {
	for struck := map[int]bool{}; !done(); {
		pids, err := s.node.Sandboxes(ctx)
		if err != nil {
			return err
		}
		for _, pid := range pids {
			if !struck[pid] && s.node.Send(pid, signal) == nil { // it may have gone meanwhile
				struck[pid] = true
				s.seen.sandboxes++
			}
		}
		if err := rig.Pause(ctx, strikeEvery); err != nil {
			return err
		}
	}
	return nil
}

// awaitOwnSandboxes waits until the node has itself run an action of each of its tenants.
func (s *stage) awaitOwnSandboxes(ctx context.Context) {
	waiting, last := s.harmedTenants(), s.seen.released
	if await(ctx, func() bool {
		for _, run := range s.node.Runs().Since(s.seen.released) {
			if waiting[run.Tenant] && run.OK() && run.Peer == "" {
				delete(waiting, run.Tenant)
				last = slices.MaxFunc([]time.Time{last, run.Time.Add(run.Took)}, time.Time.Compare)
			}
		}
		return len(waiting) == 0
	}) {
		s.mend(last, fmt.Sprintf("%s has run each tenant's action itself again", s.node.Name))
	}
}
