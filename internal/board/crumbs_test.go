package board

import (
	"net/netip"
	"strings"
	"testing"
)

func TestRecentKeepsTheLastWorkThatEnded(t *testing.T) {
	a, b := twoViews(t)
	trail, seen, client := a.Workers[0].Crumbs.NewTrail(), &b.Workers[0].Crumbs, netip.MustParseAddr("2001:db8::1")
	// After a burst, work must get the slots that have a detail again.
	var burst []*Crumb
	for range 2 * detailed {
		burst = append(burst, trail.Begin(named("burst"), Routing, 1))
	}
	for _, crumb := range burst {
		trail.Describe(crumb, client, []byte("PUT"), []byte("/burst"))
		trail.End(crumb)
	}
	const total = 3 * keptEnded
	for start := range Time(total) {
		crumb := trail.Begin(named("a"), Routing, start)
		trail.Describe(crumb, client, []byte("GET"), []byte(strings.Repeat("/", 2*MaxCrumbPath)))
		crumb.Enter(Forwarding)
		trail.End(crumb)
	}
	trail.Begin(named("b"), Loading, total)
	recent := seen.Recent()
	if len(recent) != keptEnded+1 {
		t.Errorf("got %d pieces", len(recent))
	}
	for _, got := range recent {
		want := Work{Tenant: "b", Phase: Loading, Start: total}
		if got.End != 0 {
			want = Work{"a", Forwarding, max(got.Start, total-keptEnded), got.End, client, "GET", strings.Repeat("/", MaxCrumbPath)}
		}
		if got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	if seen.NewTrail(); len(seen.Recent()) != 0 {
		t.Error("the successor inherited work")
	}
}
