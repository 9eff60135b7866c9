//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// killWindow is the longest that changes are made before a kill.
	killWindow = 100 * time.Millisecond
	// Half of the churned tenants are changed by one `apply`, and the rest by a PUT each.
	churnedTenants = 8
	// An edition has hostsHeld of a tenant's hostPool hosts. The next gives up one, and takes another.
	hostPool, hostsHeld = 5, 3
	wholeTree           = "every process"
)

var (
	churnedPaths  = []string{"/one", "/two", "/three"}
	storedEdition = regexp.MustCompile(`edition (\d+)`)
)

// churned is a tenant that is changed again and again.
type churned struct {
	name               string
	sent, acknowledged int
}

func (t *churned) host(i int) string { return fmt.Sprintf("%s-%d.bench.example", t.name, i%hostPool) }

// next returns an edition that differs from the last in its hosts and in every route.
func (t *churned) next() string {
	t.sent++
	var domains, routes []object
	for i := range hostsHeld {
		domains = append(domains, object{"host": t.host(t.sent + i)})
	}
	for _, path := range churnedPaths {
		routes = append(routes, responding(path, editionText(t.sent)+path))
	}
	return object{"name": t.name, "domains": domains, "routes": routes}.String()
}

// stored returns the edition that control has.
func (t *churned) stored(ctx context.Context, s *server) (int, error) {
	body, err := s.callAdmin(ctx, "GET", "/v1/tenants/"+t.name, nil)
	match := storedEdition.FindSubmatch(body)
	if match == nil {
		return 0, errors.Join(err, fmt.Errorf("control has no edition of %s", t.name))
	}
	return strconv.Atoi(string(match[1]))
}

// differences lists the answers, for every host and path, that are not an edition's.
func (t *churned) differences(ctx context.Context, s *server, edition int) (wrong []string, err error) {
	for i := range hostPool {
		for _, path := range churnedPaths {
			host, want := t.host(edition+i), editionText(edition)+path
			if i >= hostsHeld {
				want = "(404)"
			}
			got, err := s.ask(ctx, host, path)
			if err != nil {
				return nil, err
			}
			if got != want {
				wrong = append(wrong, fmt.Sprintf("%s%s is %q, not %q", host, path, got, want))
			}
		}
	}
	return wrong, nil
}

// crashCounts are those of one kind of kill.
type crashCounts struct{ kills, acknowledged, lost, halfApplied int }

// crashRun kills one node, again and again.
type crashRun struct {
	*lab
	s       *server
	tenants []*churned
}

func (l *lab) crashes(ctx context.Context) error {
	s, err := l.startRun(ctx, "crashes", "", "--workers", "2")
	if err != nil {
		return err
	}
	r := crashRun{lab: l, s: s}
	for i := range churnedTenants {
		r.tenants = append(r.tenants, &churned{name: "churned" + strconv.Itoa(i)})
	}
	if err := r.change(ctx, r.tenants); err != nil {
		return s.blame(err)
	}
	victims, random := []string{"control", "agent", wholeTree}, l.random()
	counts, acknowledged := make([]crashCounts, len(victims)), 0
	for kill := 1; kill <= l.Kills; kill++ {
		v, after := random.IntN(len(victims)), time.Duration(random.Int64N(int64(killWindow)))
		what := fmt.Sprintf("kill %d of seed %d (%s, after %v)", kill, l.Seed, victims[v], after.Round(time.Microsecond))
		changes, err := r.killWhileApplying(ctx, victims[v], after)
		if err == nil {
			err = r.audit(ctx, what, &counts[v])
		}
		if err != nil {
			return s.blame(fmt.Errorf("%s: %w", what, err))
		}
		counts[v].kills++
		counts[v].acknowledged += changes
		if acknowledged += changes; kill%20 == 0 {
			progress("%d kills, %d changes acknowledged", kill, acknowledged)
		}
	}
	if acknowledged == 0 {
		return s.blame(errors.New("no change was acknowledged, so none could be lost"))
	}
	results := newTable(fmt.Sprintf("kill -9 at %d random moments of applying, seed %d", l.Kills, l.Seed), victims)
	for v, c := range counts {
		results.set(row{title: "Kills"}, victims[v], comma(c.kills))
		results.set(row{title: "Changes acknowledged"}, victims[v], comma(c.acknowledged))
		results.set(row{"Acknowledged changes lost", "0"}, victims[v], comma(c.lost))
		results.set(row{"Half-applied tenants", "0"}, victims[v], comma(c.halfApplied))
	}
	results.print()
	return nil
}

// change sends the next edition of one tenant by PUT, or of several by `apply`.
func (r *crashRun) change(ctx context.Context, tenants []*churned) (err error) {
	var documents []string
	for _, t := range tenants {
		documents = append(documents, t.next())
	}
	if len(tenants) == 1 {
		err = r.s.put(ctx, tenants[0].name, documents[0])
	} else {
		err = r.s.apply(ctx, documents...)
	}
	for i := 0; i < len(tenants) && err == nil; i++ {
		tenants[i].acknowledged = tenants[i].sent
	}
	return err
}

// killWhileApplying returns once the node is whole again, with the number of changes acknowledged.
func (r *crashRun) killWhileApplying(ctx context.Context, victim string, after time.Duration) (int, error) {
	processes, err := r.s.awaitWhole(ctx, r.Cap)
	if err != nil {
		return 0, err
	}
	var (
		writers      sync.WaitGroup
		killed       atomic.Bool
		acknowledged atomic.Int64
	)
	ctx, cancel := context.WithTimeout(ctx, r.Cap)
	defer cancel()
	half := len(r.tenants) / 2
	groups := append(slices.Collect(slices.Chunk(r.tenants[half:], 1)), r.tenants[:half])
	early := make([]error, len(groups))
	for i, group := range groups {
		writers.Go(func() {
			for !killed.Load() && early[i] == nil {
				if err := r.change(ctx, group); err == nil {
					acknowledged.Add(int64(len(group)))
				} else if !killed.Load() {
					early[i] = fmt.Errorf("a change failed before the kill: %w", err)
				}
			}
		})
	}
	if victim == wholeTree {
		// Finding the tree takes time, in which the changes in flight could end.
		tree := r.s.tree()
		err = rig.Pause(ctx, after)
		killed.Store(true)
		signalAll(tree, unix.SIGSTOP)
		r.s.kill()
		err = errors.Join(err, r.s.start())
	} else {
		processes = slices.DeleteFunc(processes, func(p wire.Process) bool { return p.Role != victim })
		err = rig.Pause(ctx, after)
		killed.Store(true)
		err = errors.Join(err, killRole(processes, victim))
	}
	if err == nil {
		err = r.s.awaitReplaced(ctx, r.Cap, processes)
	}
	writers.Wait()
	return int(acknowledged.Load()), errors.Join(err, errors.Join(early...))
}

// audit compares what was acknowledged, what is stored and what is served, once nothing is rolling.
func (r *crashRun) audit(ctx context.Context, what string, counts *crashCounts) error {
	if err := r.s.await(ctx, r.Cap, r.s.landed); err != nil {
		return err
	}
	for _, t := range r.tenants {
		stored, err := t.stored(ctx, r.s)
		if err != nil {
			return err
		}
		if stored < t.acknowledged {
			progress("%s: LOST: edition %d of %s was acknowledged, and control has %d", what, t.acknowledged, t.name, stored)
			counts.lost++
			t.acknowledged = stored
		}
		wrong, err := t.differences(ctx, r.s, stored)
		if err != nil {
			return err
		}
		if wrong != nil {
			progress("%s: HALF-APPLIED: %d answers are wrong; %s", what, len(wrong), wrong[0])
			counts.halfApplied++
		}
	}
	return nil
}
