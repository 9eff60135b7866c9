package console

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestTheVerdictPutsTheWorstFirst(t *testing.T) {
	now := time.Now()
	h := &home{
		Picture: &wire.Picture{Total: wire.FleetTally{Workers: map[wire.SeatHealth]int{}}},
		Status:  &wire.Status{Failed: []wire.Rollout{{Created: now.Add(-time.Hour)}}},
	}
	total, status := &h.Picture.Total, h.Status
	// Each step adds something worse to all before it.
	for _, step := range []struct {
		want   string
		change func()
	}{
		{"info No node has joined yet", func() {}},
		{"good All 8 workers are healthy", func() {
			total.Nodes, total.Workers[wire.SeatHealthy], total.Workers[wire.SeatBusy] = 2, 7, 1
			total.Cells = map[wire.SeatHealth]int{wire.SeatDown: 1}
		}},
		{"good 8 of 9 workers are serving, and the rest are starting or draining", func() { total.Workers[wire.SeatStarting] = 1 }},
		{"warn 2 tenant files are not applied in full", func() { status.FilesWithProblems = 2 }},
		{"warn 1 certificate is in trouble", func() { status.Certificates = &wire.DomainStatus{InTrouble: 1} }},
		{"warn 1 recent change failed", func() { status.Failed = append(status.Failed, wire.Rollout{Created: now}) }},
		{"warn Tenant shop is quarantined", func() {
			status.Held, h.Picture.Apart = []wire.HeldTenant{{Tenant: "shop"}}, []wire.TenantApart{{Tenant: "shop", State: wire.Quarantined, Nodes: 2}}
			status.Incidents = []wire.Incident{{Tenant: "shop", State: wire.Contained}}
		}},
		{"warn 1 incident is under investigation", func() { status.Incidents = append(status.Incidents, wire.Incident{State: wire.Investigating}) }},
		{"bad 20% of requests are failing", func() { h.Traffic = &fleetFlow{Requests: 500, Failing: 0.2} }},
		{"bad 2 workers are down", func() { total.Workers[wire.SeatDown] = 2 }},
		{"bad Node b is not reporting", func() {
			total.Dead, status.Nodes = 1, []wire.NodeStatus{{Name: "a"}, {Name: "b", State: wire.NodeDead}}
		}},
		{"bad No node is reporting", func() { total.Dead = 2 }},
	} {
		step.change()
		if v := h.judge(now); v.Tone+" "+v.Headline != step.want {
			t.Errorf("got %+v, want %s", v, step.want)
		}
	}
	if also := h.judge(now).Also; len(also) != 7 || len(h.Held().Items) != 1 {
		t.Errorf("the rest is %q, and the held are %+v", also, h.Held())
	}
}

func TestAWideRowKeepsWhatMatters(t *testing.T) {
	node := &wire.NodePicture{Workers: 1024, Shard: []int{7, 900}}
	for i := range 1024 {
		node.Seats = append(node.Seats, wire.Seat{Index: i, Health: wire.SeatDown})
	}
	if row := drawRow(node, "shop", false); len(row.Drawn) != 2*rowSeats+1 || !strings.Contains(row.Drawn[2*rowSeats].Class, "chosen") {
		t.Errorf("%d workers are drawn", len(row.Drawn))
	}
	for i := range node.Seats[1:] {
		node.Seats[i].Health = wire.SeatHealthy
	}
	row, drawn := drawRow(node, "shop", false), ""
	for _, seat := range row.Drawn {
		drawn += fmt.Sprint(seat.Index, " ")
	}
	if drawn != "7 900 1023 " || row.Folded != 1021 {
		t.Errorf("got %s and %d more", drawn, row.Folded)
	}
}

func TestTheFleetsFlowIsOfItsLastWholeMinute(t *testing.T) {
	traffic := &wire.Traffic{StepSeconds: 10, Until: time.Unix(201, 0)}
	for start := int64(0); start <= 200; start += 10 {
		counts := wire.TrafficCounts{Requests: 9999}
		if start >= 130 && start < 190 {
			counts = wire.TrafficCounts{Requests: 50, Edge5xx: 2, Origin5xx: 3, P95MS: 4}
		}
		traffic.Points = append(traffic.Points, wire.TrafficPoint{Time: time.Unix(start, 0), TrafficCounts: counts})
	}
	if flow := flowOf(traffic); flow.Rate != 5 || flow.Failing != 0.1 || flow.P95 != 4*time.Millisecond {
		t.Errorf("got %+v", flow)
	}
}

func TestViewersShareALoadButNotAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared, loads := newSharedLoads[string, int](), 0
		load := func() (int, error) { loads++; return loads, nil }
		if _, err := shared.get("operator", func() (int, error) { return 0, errors.New("revoked") }); err == nil {
			t.Error("the error is lost")
		}
		var viewers sync.WaitGroup
		for range 20 {
			viewers.Go(func() {
				if got, err := shared.get("operator", load); got != 1 || err != nil {
					t.Errorf("got %d, %v", got, err)
				}
			})
		}
		viewers.Wait()
		other, _ := shared.get("tenant", load)
		time.Sleep(sharedFor)
		if later, _ := shared.get("operator", load); other != 2 || later != 3 {
			t.Errorf("another key got %d, and a later viewer %d", other, later)
		}
	})
}
