package agent

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/node/taster"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestAReleaseIsTastedAndWrittenOnce(t *testing.T) {
	r := startRig(t, version("a", 1))
	r.follows(preparing(version("a", 2)))
	r.serves("a/1")
	r.follows(brief(version("a", 2)))
	r.serves("a/2")
	r.follows(brief(version("a", 2)))
	r.follows(version("a", 2))
	r.has("tasted", &r.tasted, "a/1 a/2")
	r.has("committed", &r.committed, "a/1 a/2")
	r.with(func() {
		if slices.ContainsFunc(r.lookups, func(l wire.Lookup) bool { return l.Recent == 0 }) || r.staged() != 0 {
			t.Errorf("lookups %+v, and %d files staged", r.lookups, r.staged())
		}
	})
}

func TestABriefEntryIsLookedUpWhereItsImageIsGone(t *testing.T) {
	for name, lose := range map[string]func(*rig){
		"restart": (*rig).restart,
		"age":     func(r *rig) { r.agent.prepared.dropBefore(time.Now()) },
		"damage": func(r *rig) {
			files, _ := os.ReadDir(r.path("staging"))
			testkit.Check(r.t, os.Truncate(r.path("staging/"+files[0].Name()), 30))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := startRig(t, version("a", 1))
			r.follows(preparing(version("a", 2)))
			lose(r)
			r.follows(brief(version("a", 2)))
			r.serves("a/2")
			r.has("tasted", &r.tasted, "a/1 a/2 a/2")
			r.await("nothing is staged", func() bool { return r.staged() == 0 })
		})
	}
}

func TestPreparedImagesAreDroppedWhenOvertaken(t *testing.T) {
	r := startRig(t)
	r.follows(preparing(version("a", 1)), preparing(version("b", 1)))
	r.follows(preparing(version("a", 2)), deletion("b"))
	if r.staged() != 1 {
		t.Errorf("%d files are staged", r.staged())
	}
}

func TestABadEntryCostsOnlyItself(t *testing.T) {
	r := startRig(t, version("a", 1), version("b", 1), version("c", 1))
	newer := version("b", 2)
	newer.Tenant = json.RawMessage(`{"name": "b", "domains": "b.test", "teleport": true}`)
	r.poison("a/2")
	r.with(func() { r.refuses["c/2"] = true })
	report := r.follows(preparing(version("a", 2)), newer, version("c", 2), deletion("../images/a"), version("d", 1))
	r.serves("a/1 b/1 c/1 d/1")
	r.failed("../images/a/ a/2 b/2 c/2")
	if len(report.Notices) != 2 || !strings.Contains(report.Notices[1], "version 2 of b") {
		t.Errorf("the notices are %q", report.Notices)
	}
}

func TestAFailureThatControlHasNotHeardOutlivesTheAgent(t *testing.T) {
	r := startRig(t, version("a", 1))
	r.poison("a/2")
	r.with(func() { r.reportErr = errDown })
	r.put(preparing(version("a", 2)), version("b", 1))
	r.comesToServe("a/1 b/1")
	r.stop()
	r.with(func() { r.reportErr = nil })
	r.start()
	r.caughtUp()
	r.failed("a/2")
}

func TestMoreFailuresThanAReportHoldsAreAllToldFirst(t *testing.T) {
	r := startRig(t)
	r.with(func() { r.reportErr, r.pageSize = errDown, 512 })
	for i := range wire.MaxReportItems + 1 {
		r.put(deletion(fmt.Sprint(".", i)))
	}
	r.put(version("a", 1))
	r.comesToServe("a/1")
	r.with(func() { r.reportErr = nil })
	r.caughtUp()
	r.stop()
	told := 0
	for _, report := range r.reports {
		if told += len(report.Failures); len(report.Failures) > wire.MaxReportItems || int(report.Applied) > told+1 {
			t.Fatalf("%d failures, %d in all, at position %d", len(report.Failures), told, report.Applied)
		}
	}
}

func holding(count int) func(wire.Report) bool {
	return func(report wire.Report) bool { return len(report.Holding) == count }
}

func TestASlowVerdictHoldsOnlyItsTenant(t *testing.T) {
	r := startRig(t, version("a", 1), version("b", 1))
	passes, fails := r.slow("a/2"), r.slow("b/2")
	if report := r.follows(version("a", 2), preparing(version("b", 2)), version("c", 1)); len(report.Holding) != 2 {
		t.Fatalf("reported %+v", report)
	}
	r.serves("a/1 b/1 c/1")
	passes <- nil
	fails <- errPoison
	r.reported("nothing is held", holding(0))
	r.serves("a/2 b/1 c/1")
	r.failed("b/2")
}

func TestOnlyALaterWordOnItOvertakesAHeldRelease(t *testing.T) {
	r := startRig(t, version("a", 1), version("b", 1))
	r.slow("a/2")
	r.slow("b/2")
	r.follows(version("a", 2), preparing(version("b", 2)))
	report := r.follows(version("a", 3), brief(version("b", 1)))
	if r.serves("a/3 b/1"); len(report.Holding) != 1 || report.Holding[0].Name != "b" {
		t.Errorf("reported %+v", report)
	}
}

func TestATenantsSlowChangesDoNotPileUp(t *testing.T) {
	r := startRig(t)
	abandoned := make(chan struct{})
	r.with(func() {
		r.verdicts["a/1"] = func() taster.Verdict {
			return taster.Verdict{Later: make(chan error), Abandon: func() { close(abandoned) }}
		}
	})
	r.slow("a/2")
	r.follows(preparing(version("a", 1)))
	if held := r.follows(preparing(version("a", 2))).Holding; len(held) != 1 || held[0].Release != "2" {
		t.Errorf("the node holds %v", held)
	}
	testkit.Receive(t, "the end of the first tasting", abandoned)
}

func TestAHeldReleaseOutlivesTheAgent(t *testing.T) {
	r := startRig(t, version("a", 1))
	r.slow("a/2")
	r.follows(preparing(version("a", 2)), version("b", 1), version("c", 1), version("d", 1))
	r.restart()
	r.caughtUp()
	r.stop()
	for _, report := range r.reports {
		if report.Unfit == "" && len(report.Holding) != 1 {
			t.Errorf("the next agent reported %+v", report)
		}
	}
}

func TestALackOfTastersRejectsNothing(t *testing.T) {
	r := startRig(t, version("a", 1))
	later := r.slow("a/2")
	r.follows(version("a", 2))
	r.with(func() { r.tasteErr = taster.ErrUnavailable; clear(r.verdicts) })
	later <- taster.ErrUnavailable
	r.put(version("b", 1))
	r.reported("there is no taster", func(report wire.Report) bool { return report.Unfit == noTaster && report.Applied == 2 })
	r.serves("a/1")
	r.with(func() { r.tasteErr = nil })
	r.comesToServe("a/2 b/1")
	r.caughtUp()
	r.failed("")
}

func TestAYieldedHostIsTakenOnlyWhileFree(t *testing.T) {
	r := startRig(t, version("a", 1, "x.test"), version("b", 1, "x.test"))
	old := brief(version("a", 1, "x.test"))
	old.Yields = []string{"x.test"}
	r.follows(old)
	r.finds("x.test", "b")
	r.follows(old, deletion("b"))
	r.finds("x.test", "a")
}

func TestANameInUseIsLoggedAndTriedAgain(t *testing.T) {
	r := newRig(t)
	r.reportErr = &wire.Problem{Status: http.StatusConflict}
	r.start()
	r.await("the log says so", func() bool { return strings.Contains(r.logged.String(), "another --name") })
	r.with(func() { r.reportErr = nil })
	r.caughtUp()
}

func TestOnlyANodeThatStopsSaysFarewell(t *testing.T) {
	r := startRig(t)
	r.stop()
	r.caughtUp()
	r.start()
	r.caughtUp()
	r.child.Board.Draining.Store(true)
	r.stop()
	r.reported("the node is stopping", func(report wire.Report) bool { return report.Unfit == stopping })
}

// The store ends as control has it, whatever comes out of turn or is lost on the way.
func TestTheStoreConverges(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, r := rand.New(rand.NewPCG(seed, 0)), newRig(t)
			r.pageSize, r.unsettled = 1+int(seed)*3, true // so that it fetches on demand throughout
			r.start()
			prepared := map[string]wire.Entry{}
			for number := range uint64(300) {
				name := string(rune('a' + random.IntN(5)))
				switch entry, ok := prepared[name]; random.IntN(9) {
				case 0:
					r.put(deletion(name))
				case 1:
					r.put(version(name, number))
				case 2, 3:
					prepared[name] = version(name, number)
					r.put(preparing(prepared[name]))
				case 4, 5:
					if ok {
						r.put(brief(entry))
					}
				case 6:
					_, _ = r.agent.fetchOutOfTurn(t.Context(), wire.Lookup{Names: []string{name}}, time.Minute, func(*item) {})
				case 7:
					_, _ = r.places.Try([]byte(name + ".test"))
				case 8:
					if random.IntN(4) == 0 {
						r.restart()
					}
				}
			}
			r.caughtUp()
			r.stop()
			var want []string
			for name, entry := range r.served() {
				want = append(want, label(name, entry.Release))
				r.finds(name+".test", name)
			}
			slices.Sort(want)
			r.serves(strings.Join(want, " "))
			for _, release := range r.committed {
				if !slices.Contains(r.tasted, release) {
					t.Errorf("%s was served untasted", release)
				}
			}
		})
	}
}
