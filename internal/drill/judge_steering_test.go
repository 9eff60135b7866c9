package drill

import (
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
)

var next = rig.Edge{HTTP: "c"}

func sent(tenant string, to rig.Edge, ms int) rig.Sample {
	sample := request(tenant, 0, ms, ms+1)
	sample.Edge = to
	return sample
}

// steerFlawlessly adds what the drills with DNS see. The harmed node is lost, or overloaded.
func steerFlawlessly(o *observation) {
	o.steering = steering{
		kinds: map[string]string{"mate": criticalKind, "other": ordinaryKind}, lost: []rig.Edge{harmed}, spared: spared,
		sites: [3]rig.Edge{harmed, next, spared}, capacities: [3]int{1, 2, 2},
		surge: rig.Samples{sent(heavyTenant, harmed, 1500), sent(heavyTenant, next, 2500)},
	}
	o.reached[steered], o.reached[exercised], o.reached[settled] = at(1500), at(500), at(2000)
}

func steeringCases() []doctoring {
	const losses = "zone-down site-down"
	serving := func(sample rig.Sample) func(*observation) {
		return func(o *observation) { o.bystanders = append(o.bystanders, sample) }
	}
	return []doctoring{
		{losses, "never out of DNS", missing(steered), []string{"The lost nodes"}},
		{losses + " fleet-down", "a lost node, within the TTL", failing(sent("mate", harmed, 1900)), nil},
		{losses, "a lost node, after the TTL", failing(sent("mate", harmed, 2000)), []string{"No bystander's request fails after"}},
		{losses, "a lost node, before the loss", failing(sent("mate", harmed, 500)), []string{"Only requests"}},
		{losses, "another node", failing(sent("mate", next, 1500)), []string{"Only requests"}},
		{losses + " fleet-down", "no return", missing(recovered), []string{""}},
		{losses + " fleet-down", "a client at the spared node", serving(sent("other", spared, 1500)), []string{""}},
		{losses + " fleet-down overload", "blame", blaming(heavyTenant), []string{"No tenant is"}},
		{"fleet-down", "no share", missing(exercised), []string{"Standby serves"}},
		{"fleet-down", "no failover", missing(steered), []string{"DNS fails over"}},
		{"fleet-down", "an ordinary tenant is down", failing(sent("other", harmed, 2500)), nil},
		{"fleet-down", "a critical tenant is down", failing(sent("mate", spared, 2500)), []string{"No critical"}},
		{"overload", "room for all", func(o *observation) { o.capacities[0] = 100 }, []string{"The site is overloaded"}},
		{"overload", "no calm", missing(settled), []string{"The load settles"}},
		{"overload", "failures at first", failing(sent("mate", harmed, 1500)), nil},
		{"overload", "failures later", failing(sent("mate", harmed, 2500)), []string{"Under 1% of"}},
		{"overload", "a toppled neighbour", failing(sent("mate", next, 1500)), []string{"Under 1% fail at"}},
		{"overload", "light tenants move too", func(o *observation) {
			o.bystanders = append(o.bystanders.Before(o.contained), sent("mate", next, 2500))
		}, []string{"The heavy"}},
	}
}

func TestLoadHasSettledAfterItsLastBadStep(t *testing.T) {
	var samples rig.Samples
	for ms := range 4000 {
		samples = append(samples, sent("a", harmed, ms))
	}
	fail := func(from, count int) {
		for i := range count {
			samples[from+i].Failure = "status 503"
		}
	}
	for _, c := range []struct{ from, count, want int }{{0, 900, 1000}, {3000, 4, 1000}, {1100, 300, 1500}, {2600, 5, 3000}} {
		fail(c.from, c.count)
		if got := settledAt(samples, at(1000)); !got.Equal(at(c.want)) {
			t.Errorf("with %d failures from %d ms it settled at %v, want %d ms", c.count, c.from, got.Sub(time.Unix(0, 0)), c.want)
		}
	}
}
