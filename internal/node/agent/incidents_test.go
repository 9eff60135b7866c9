package agent

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/node/incidents"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestIncidentsAreToldUntilHeard(t *testing.T) {
	b := newRig(t).child.Board
	book := casebook{reader: incidents.NewReader(b, "n")}
	tells := func(history int, outcome error, want string, more bool) {
		t.Helper()
		var report wire.Report
		again, told := book.fill(&report, history)(outcome), ""
		for _, incident := range report.Incidents {
			told += incident.ID
		}
		if told != want || again != more || !slices.Equal(report.OpenIncidents, []string{"a"}) {
			t.Errorf("told %q with more %v and %v open; want %q with %v", told, again, report.OpenIncidents, want, more)
		}
	}
	all := []wire.Incident{{ID: "a"}, {ID: "b", Ended: time.Now()}}
	b.Incidents.Write(all)
	tells(0, nil, "ab", false)
	tells(0, nil, "", false)
	all[0].Revision++
	b.Incidents.Write(all)
	tells(0, errDown, "a", false)
	tells(0, nil, "a", true)
	tells(0, nil, "ab", false)
	tells(1, nil, "ab", false)
}

func TestMandatesAreConfirmedOnceInForce(t *testing.T) {
	r := startRig(t)
	b := r.child.Board
	awaits := func(want string) {
		t.Helper()
		r.reported("it awaits "+want, func(report wire.Report) bool { return report.Mandated == 7 && strings.Join(report.Unmet, " ") == want })
	}
	confined := wire.Ruling{State: wire.Quarantined}
	b.Rulings.Write(wire.Rulings{"freed": confined})
	r.agent.takeMandates(&wire.MandateSet{Tag: "x", Latest: 7, Items: wire.Mandates{"held": {ID: "1", Hold: true}, "freed": {ID: "2"}}})
	awaits("freed held")
	b.Rulings.Write(wire.Rulings{})
	awaits("held")
	b.Rulings.Write(wire.Rulings{"freed": confined, "held": confined})
	awaits("")
}

func TestTheMostMandatesFitTheBoard(t *testing.T) {
	r := startRig(t)
	set, shown := wire.MandateSet{Items: wire.Mandates{}}, wire.Mandates{}
	for i := range wire.MaxHolds + wire.MaxReleases {
		set.Items[label(strings.Repeat("n", 58), i)] = wire.Mandate{ID: "abcdefghijkl", Hold: true, Reason: strings.Repeat("<", 2*wire.MaxReason)}
	}
	r.agent.takeMandates(&set)
	if r.child.Board.Mandates.Read(&shown); len(shown) != len(set.Items) {
		t.Errorf("the guard sees %d of %d", len(shown), len(set.Items))
	}
}
