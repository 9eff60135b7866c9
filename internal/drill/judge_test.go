package drill

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
	"github.com/bulkhead/bulkhead/internal/wire"
)

var harmed, spared = rig.Edge{HTTP: "a"}, rig.Edge{HTTP: "b"}

func at(ms int) time.Time { return time.Unix(0, 0).Add(time.Duration(ms) * time.Millisecond) }

func request(tenant string, opened, sent, done int) rig.Sample {
	return rig.Sample{Tenant: tenant, Edge: harmed, Fresh: opened == sent, Opened: at(opened), Due: at(sent), Sent: at(sent), Done: at(done)}
}

// flawless has a fault at 1000 ms, which has landed by 1010 and is contained at 2000.
func flawless() *observation {
	o := &observation{
		hasCulprit: true, mates: map[string]bool{"mate": true}, harmed: harmed,
		struck: at(1000), contained: at(2000), blows: []blow{{at(1000), at(1010)}},
		reached:   map[milestone]time.Time{},
		own:       rig.Samples{request(culprit, 0, 500, 501), request(culprit, 0, 2500, 2501)},
		attack:    rig.Samples{request(culprit, 0, 1500, 1501), request(culprit, 0, 2500, 2501)},
		strict:    map[string]bool{"mate": true},
		runs:      rig.Runs{run(culprit, "/run/loop", "timed_out"), run(culprit, "/run/none", "ok"), run(culprit, "/run/loop", "switched_off"), run("mate", "/", "ok")},
		incidents: []wire.Incident{{Kind: wire.Killed}, {Kind: wire.HeavyLoad, Tenant: "other"}},
	}
	for _, m := range []milestone{quarantined, blocked, timedOut, rejected, loaded, recovered, switchedOff, borrowed} {
		o.reached[m] = at(2000)
	}
	for _, sent := range []int{500, 1500, 2500} {
		o.bystanders = append(o.bystanders, request("mate", 0, sent, sent+1), request("other", 0, sent, sent+1), request("other", sent, sent, sent+1))
	}
	return o
}

func failing(sample rig.Sample) func(*observation) {
	sample.Failure = "connection closed"
	return func(o *observation) { o.bystanders = append(o.bystanders, sample) }
}

func run(tenant, path, outcome string) rig.Run {
	return rig.Run{Tenant: tenant, Path: path, Outcome: outcome, Status: 200}
}

func running(tenant, path, outcome string) func(*observation) {
	return func(o *observation) { o.runs = append(o.runs, run(tenant, path, outcome)) }
}

func blaming(tenant string) func(*observation) {
	return func(o *observation) {
		o.incidents = append(o.incidents, wire.Incident{Kind: wire.Crash, State: wire.Resolved, Tenant: tenant})
	}
}

func missing(m milestone) func(*observation) { return func(o *observation) { delete(o.reached, m) } }

type doctoring struct {
	drills, what string
	doctor       func(*observation)
	breaks       []string
}

// Each case doctors a flawless observation, and gives the start of each guarantee that must then break.
func TestEveryGuaranteeCanBreak(t *testing.T) {
	onOtherNode := request("other", 0, 1500, 1501)
	onOtherNode.Edge = spared
	refused := request("mate", 0, 1500, 1501)
	refused.Status = 503
	containing := "crash hang spin leak"
	cases := []doctoring{
		{"kill freeze", "in flight", failing(request("mate", 0, 995, 1005)), nil},
		{"kill", "sent after the death", failing(request("mate", 0, 1020, 1021)), []string{"Only requests in flight"}},
		{"kill freeze", "over before the blow", failing(request("mate", 0, 500, 501)), []string{"Only"}},
		{"kill freeze", "in flight elsewhere", failing(request("other", 0, 995, 1005)), []string{"Only", "No request fails outside"}},
		{"freeze", "its own connection", failing(request("mate", 0, 1500, 1900)), nil},
		{"freeze", "a new connection", failing(request("mate", 1500, 1500, 1900)), []string{"Only connections that it"}},
		{"freeze", "a dead connection later", failing(request("mate", 0, 2500, 2501)), []string{"No bystander's request fails after"}},
		{"kill freeze ingress-down node-down control-down slow-origin sandbox-down", "no recovery", missing(recovered), []string{""}},
		{"kill freeze ingress-down node-down control-down sandbox-down", "blame", blaming(culprit), []string{"No tenant is"}},
		{containing + " flood slow-origin bad-config action-loop", "wrong blame, since withdrawn", blaming("mate"), []string{"No other"}},
		{containing + " flood", "a bystander held", func(o *observation) { o.held = []string{"other"} }, []string{"No other"}},
		{containing + " flood", "no quarantine", missing(quarantined), []string{"The culprit is"}},
		{containing, "a late quarantine", func(o *observation) { o.contained = time.Time{} }, []string{"The culprit is", "No bystander's", "The culprit's"}},
		{containing + " flood", "no incident", func(o *observation) { o.incidents = nil }, []string{"The culprit is"}},
		{containing, "a mate, before containment", failing(request("mate", 0, 1500, 2100)), nil},
		{containing, "outside the shard", failing(request("other", 0, 1500, 1501)), []string{"No request fails outside"}},
		{containing, "a mate, afterwards", failing(request("mate", 0, 2000, 2001)), []string{"No bystander's request fails after"}},
		{
			containing + " kill ingress-down node-down", "nothing measured afterwards",
			func(o *observation) { o.bystanders = o.bystanders.Before(o.contained) }, []string{"No bystander's request fails after"},
		},
		{containing + " flood slow-origin", "a dead healthy route", func(o *observation) { o.own[1].Failure = "status 503" }, []string{"The culprit's healthy"}},
		{"crash", "no signature", missing(blocked), []string{"The requests that crash"}},
		{"flood slow-origin bad-config control-down action-loop", "any failure", failing(request("mate", 0, 1500, 1501)), []string{"No bystander's"}},
		{"flood", "a starved flooder", func(o *observation) { o.attack = o.attack[:1] }, []string{"The flooder"}},
		{"slow-origin", "no 504", missing(timedOut), []string{"The edge answers"}},
		{"slow-origin bad-config action-loop sandbox-down", "a death", func(o *observation) { o.workersLost = 1 }, []string{"No worker"}},
		{"ingress-down", "in its hands", failing(request("other", 999, 999, 1001)), nil},
		{"ingress-down", "passed on already", failing(request("other", 0, 999, 1001)), []string{"Only connections not"}},
		{"ingress-down", "made afterwards", failing(request("other", 1020, 1020, 1021)), []string{"Only connections not"}},
		{"node-down", "a frozen connection", failing(request("other", 0, 1500, 1900)), nil},
		{"node-down", "a new connection", failing(request("other", 1020, 1020, 1021)), []string{"No new connection"}},
		{"node-down", "the other node", failing(onOtherNode), []string{"No request to the other"}},
		{"bad-config", "accepted", missing(rejected), []string{"The taster"}},
		{"bad-config", "served", func(o *observation) { o.own[0].Failure = "status 418" }, []string{"The tenant's earlier"}},
		{"control-down", "not on disk", missing(loaded), []string{"A tenant not yet"}},
		{"action-loop", "a runaway that ends well", running(culprit, "/run/regexp", "ok"), []string{"Every runaway"}},
		{"action-loop", "a runaway that crashes", running(culprit, "/run/recursion", "crashed"), []string{"Every runaway"}},
		{"action-loop", "an empty log", func(o *observation) { o.runs = nil }, []string{"Every runaway", "Bystanders' actions"}},
		{"action-loop", "a refused culprit", func(o *observation) { o.attack[0].Failure = "status 503" }, []string{"The culprit's requests"}},
		{"action-loop", "no breaker", missing(switchedOff), []string{"The action's breaker"}},
		{"action-loop", "a bystander switched off", running("other", "/", "switched_off"), []string{"Bystanders' actions"}},
		{"action-loop sandbox-down", "a busy machine", running("other", "/", "busy"), nil},
		{"sandbox-down", "a lenient failure", failing(request("other", 0, 1500, 1501)), []string{"No request fails under"}},
		{"sandbox-down", "a strict refusal", failing(refused), nil},
		{"sandbox-down", "a strict failure", failing(request("mate", 0, 1500, 1501)), []string{"Under on_error"}},
		{"sandbox-down", "a skipped guard", running("mate", "/", "unavailable"), []string{"Under on_error"}},
		{"sandbox-down", "a forgotten guard", running("mate", "/", rig.NotRun), []string{"Under on_error"}},
		{"action-loop", "a forgotten action", running("other", "/", rig.NotRun), []string{"Bystanders' actions"}},
		{"sandbox-down", "no peer", missing(borrowed), []string{"The other node"}},
	}
	cases = append(cases, steeringCases()...)
	for _, d := range Drills {
		everBroke := make([]bool, len(d.checks))
		for _, c := range append(cases, doctoring{d.Name, "flawless", func(*observation) {}, nil}) {
			if !slices.Contains(strings.Fields(c.drills), d.Name) {
				continue
			}
			o := flawless()
			if slices.Contains(strings.Fields(containing+" flood"), d.Name) {
				blaming(culprit)(o)
			}
			if d.places != nil {
				steerFlawlessly(o)
			}
			c.doctor(o)
			report := d.report(Options{}, o)
			var broken []string
			for i, verdict := range report.Guarantees {
				if !verdict.Held {
					broken, everBroke[i] = append(broken, verdict.Guarantee), true
				}
			}
			if !slices.EqualFunc(broken, c.breaks, strings.HasPrefix) || report.Passed != (c.breaks == nil) {
				t.Errorf("%s, %s: broke %q and passed is %v; want %q", d.Name, c.what, broken, report.Passed, c.breaks)
			}
		}
		if i := slices.Index(everBroke, false); i >= 0 {
			t.Errorf("%s: no case breaks %q", d.Name, d.checks[i](flawless()).Guarantee)
		}
	}
}

func TestTheTableCountsEachRequestOnce(t *testing.T) {
	o := flawless()
	failing(request("mate", 0, 1999, 2499))(o)
	failing(request("mate", 0, 999, 1000))(o)
	groups := o.groups(false)
	i := slices.IndexFunc(groups, func(g Group) bool { return g.Name == "shard-mates" })
	if during := groups[i].Phases[1]; during.Name != "during" || during.Requests != 3 || during.Failed != 2 || during.P50 != 1 || during.Worst != 500 {
		t.Errorf("got %+v", during)
	}
	for _, o.contained = range []time.Time{at(2000), {}} {
		total := 0
		for _, group := range o.groups(false) {
			for _, phase := range group.Phases {
				total += phase.Requests
			}
		}
		if want := len(o.bystanders) + len(o.own) + len(o.attack); total != want {
			t.Errorf("the table has %d requests of %d", total, want)
		}
	}
}
