package control

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/webhook"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// incident is one that started some seconds into a day in the future.
func incident(id string, second, revision int, state wire.IncidentState, tenant string) wire.Incident {
	i := wire.Incident{ID: id, Revision: revision, Kind: wire.Crash, State: state, Tenant: tenant, Started: time.Unix(4e9+int64(second), 0)}
	if state == wire.Resolved || state == wire.NoCulprit {
		i.Ended = time.Now()
	}
	return i
}

func tell(t *testing.T, s *Service, node, open string, changed ...wire.Incident) {
	t.Helper()
	check(t, s.Report(t.Context(), node, wire.Report{Incidents: changed, OpenIncidents: strings.Fields(open)}))
}

// lists reads every page of a query, one incident at a time.
func lists(t *testing.T, s *Service, q wire.IncidentQuery, want string, local ...wire.Incident) {
	t.Helper()
	var got []string
	for q.Limit = 1; ; {
		page := must(s.Incidents(t.Context(), q, local))
		for _, i := range page.Items {
			got = append(got, fmt.Sprintf("%s/%s/%s", i.ID, i.Node, i.State))
		}
		if q.After = page.Next; q.After == "" {
			break
		}
	}
	if strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestIncidentsFollowTheirNodes(t *testing.T) {
	withFleet(t, nil, func(f *fakeFleet) {
		t, s, all := f.t, f.s, wire.IncidentQuery{}
		tell(t, s, "n0", "a b", incident("a", 1, 2, wire.Contained, "shop"), incident("b", 2, 1, wire.Investigating, ""))
		tell(t, s, "n0", "a b", incident("a", 1, 1, wire.Investigating, ""))
		huge := incident("c", 3, 1, wire.Contained, "blog")
		huge.Node, huge.Summary, huge.Evidence = "n0", strings.Repeat("é\x00", 9000), make([]wire.Evidence, 99)
		tell(t, s, "n1", "c", huge, incident("a", 1, 9, wire.Resolved, "shop"), incident("", 0, 1, wire.Contained, ""))
		lists(t, s, all, "c/n1/contained b/n0/investigating a/n0/contained")
		if got := must(s.Incident(t.Context(), "c", nil)); len(got.Summary) > maxSentence || len(got.Evidence) != wire.MaxEvidence {
			t.Errorf("%d bytes and %d items are kept", len(got.Summary), len(got.Evidence))
		}
		lists(t, s, wire.IncidentQuery{Tenant: "shop", Node: "n0", State: wire.Contained}, "a/n0/contained")
		lists(t, s, wire.IncidentQuery{Open: new(true)}, "d//contained b/n0/investigating a/n0/contained",
			incident("c", 3, 2, wire.Resolved, "blog"), incident("d", 4, 1, wire.Contained, "blog"))

		tell(t, s, "n0", "")
		lists(t, s, wire.IncidentQuery{Open: new(false)}, "b/n0/no_culprit a/n0/resolved")
		if lapsed := must(s.Incident(t.Context(), "b", nil)); !strings.HasPrefix(lapsed.Summary, "no longer reported: ") {
			t.Errorf("one that control ended says %q", lapsed.Summary)
		}
		tell(t, s, "n0", "a")
		lists(t, s, all, "c/n1/contained b/n0/no_culprit a/n0/contained")

		f.clock.Add(time.Minute.Milliseconds())
		check(t, s.Forget(t.Context(), "n1"))
		check(t, s.store.Write(t.Context(), s.tidy))
		lists(t, s, wire.IncidentQuery{Open: new(true)}, "a/n0/contained")
		f.clock.Add(incidentsKeptFor.Milliseconds() + 1)
		check(t, s.store.Write(t.Context(), s.tidy))
		lists(t, s, all, "a/n0/resolved")
	})
}

func TestWebhookHearsOfEachTurnOnce(t *testing.T) {
	t.Parallel()
	events := make(chan wire.Event, 16)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var event wire.Event
		_ = json.NewDecoder(r.Body).Decode(&event)
		events <- event
	}))
	t.Cleanup(receiver.Close)
	s := open(t, Options{Webhook: webhook.Receiver{URL: receiver.URL}})
	pruned := incident("old", 0, 1, wire.NoCulprit, "")
	pruned.Ended = time.Now().Add(-2 * webhook.MaxAge)
	tell(t, s, "n0", "a", incident("a", 1, 1, wire.Investigating, ""), pruned)
	for _, revision := range []int{2, 2, 3} {
		tell(t, s, "n0", "a", incident("a", 1, revision, wire.Contained, "shop"))
	}
	tell(t, s, "n0", "", incident("a", 1, 4, wire.Resolved, "shop"), incident("b", 2, 1, wire.NoCulprit, ""))
	for _, want := range []string{"opened a ", "named a shop", "ended a shop", "opened b ", "ended b "} {
		e := testkit.Receive(t, want, events)
		if got := e.Type + " " + e.Incident.ID + " " + e.Tenant; got != "incident."+want || !strings.Contains(e.Text, e.Tenant) {
			t.Errorf("got %s (%s), want %s", got, e.Text, want)
		}
	}
}

func TestOneCauseOnManyNodesHidesNoOther(t *testing.T) {
	withFleet(t, nil, func(f *fakeFleet) {
		t, s := f.t, f.s
		tell(t, s, "old", "unsolved crash", incident("unsolved", 1, 1, wire.Investigating, ""), incident("crash", 2, 1, wire.Contained, "shop"))
		for n := range statusOpen + 1 {
			id := fmt.Sprint("n", n)
			tell(t, s, id, id, incident(id, 3+n, 1, wire.Contained, "blog"))
		}
		status := must(s.Status(t.Context()))
		check(t, s.AddContainment(t.Context(), &status, nil))
		if got := status.Incidents; len(got) != statusOpen || status.OpenIncidents != statusOpen+3 ||
			got[0].ID != "n100" || got[statusOpen-2].ID != "crash" || got[statusOpen-1].ID != "unsolved" {
			t.Errorf("of %d open, got %+v", status.OpenIncidents, got)
		}
	})
}
