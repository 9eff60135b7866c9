package agent

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func (r *rig) replayed() (replayed bool) {
	r.with(func() {
		replayed = slices.ContainsFunc(r.requests, func(request wire.FeedRequest) bool { return request.Log == "" })
	})
	return replayed
}

func TestOnlyAnotherStageReplaysAfterARestart(t *testing.T) {
	r := startRig(t, version("a", 1), version("b", 1), version("c", 1))
	for i, stage := range []int{0, 1, 1} {
		r.stop()
		r.child.Info.Stage = stage
		r.start()
		if report := r.caughtUp(); r.replayed() != (i == 1) || report.Stage != stage {
			t.Errorf("start %d: replayed %v, and reported %+v", i, r.replayed(), report)
		}
	}
	r.has("tasted", &r.tasted, "a/1 b/1 c/1")
}

func TestAStoreFromBeforeReleasesIsFollowedOn(t *testing.T) {
	old := version("a", 1)
	old.Release = ""
	r := startRig(t, old)
	r.stop()
	for _, file := range []string{"cursor", "reach"} {
		testkit.Check(t, os.WriteFile(r.path(file), []byte(`{"log":"first","seq":1}`), 0o600))
	}
	r.start()
	r.follows(brief(version("a", 1)))
	if r.serves("a/1"); r.replayed() {
		t.Error("the log was replayed")
	}
}

func TestACommitPastTheCursorIsUndoneByARestore(t *testing.T) {
	r := startRig(t, version("a", 1))
	r.with(func() { r.reportErr = errDown })
	r.put(version("a", 2))
	r.comesToServe("a/2")
	r.stop()
	r.entries, r.reportErr = r.entries[:1], nil
	r.start()
	r.comesToServe("a/1")
}

func TestStraysServeOnAndAreCounted(t *testing.T) {
	r := startRig(t, version("a", 1), version("b", 1), version("c", 1), version("d", 1))
	strays := func(want string) {
		t.Helper()
		r.reported("the strays are "+want, func(report wire.Report) bool {
			return strings.Join(report.StrayNames, " ") == want && report.Strays == len(report.StrayNames)
		})
	}
	r.with(func() { r.log, r.entries, r.unsettled = "second", nil, true })
	r.follows(version("b", 7))
	strays("")
	r.restart()
	r.with(func() { r.unsettled = false })
	strays("a c d")
	r.serves("a/1 b/7 c/1 d/1")

	// The new control's release 1 is not the old one's.
	r.restart()
	r.follows(brief(version("a", 1, "new.test")), deletion("c"))
	r.finds("new.test", "a")
	strays("d")
	r.stop()
	if text := r.logged.String(); strings.Count(text, "bulkhead delete") != 1 || !strings.Contains(text, `count=3 first="[a c d]"`) {
		t.Errorf("the log is %s", text)
	}
}

func TestATemplateIsAppliedAndAMissingOneRefused(t *testing.T) {
	feed := &wire.Feed{Templates: map[string]json.RawMessage{"app/1": json.RawMessage(`{"template": "app", "routes": [{"respond": {}}]}`)}}
	for key, known := range map[string]bool{"app/1": true, "app/2": false} {
		entry := wire.Entry{Name: "a", Template: key, Tenant: json.RawMessage(`{"name": "a", "from": "app", "domains": [{"host": "a.test"}]}`)}
		if _, err := (&item{Entry: entry, source: newSource(feed, 0)}).translate(); (err == nil) != known {
			t.Errorf("%s: %v", key, err)
		}
	}
}
