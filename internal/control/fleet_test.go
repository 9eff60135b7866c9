package control

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/rollout"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const testBake = time.Minute

// held is a release on a fakeNode, and what its first route answers.
type held struct {
	wire.Entry
	says string
}

// fakeNode follows the feed as an agent does. It refuses a release that says
// "poison", and cannot make up its mind about one that says "slow".
type fakeNode struct {
	name              string
	report            wire.Report
	down              bool
	serving, prepared map[string]held
	// whole holds what it serves as it was sent in full, and ready likewise what it has prepared.
	whole, ready map[string]wire.Entry
	// onServe sees each release that it is told to serve.
	onServe func(held)
}

func newFakeNode(name string, stage int) *fakeNode {
	return &fakeNode{
		name: name, report: wire.Report{NodeInfo: wire.NodeInfo{Stage: stage}}, serving: map[string]held{}, prepared: map[string]held{},
		whole: map[string]wire.Entry{}, ready: map[string]wire.Entry{},
	}
}

// step takes one page and reports. It returns whether there was any news.
func (n *fakeNode) step(s *Service) bool {
	ctx, r := context.Background(), &n.report
	page := must(s.Feed(ctx, wire.FeedRequest{Node: n.name, Stage: r.Stage, Log: r.Log, After: r.Applied, Brief: true, Standby: r.Standby}))
	for _, entry := range page.Entries {
		n.take(s, &page, entry)
	}
	news := r.Applied != page.Next || len(r.Failures) > 0
	r.Log, r.Applied, r.Holding = page.Log, page.Next, nil
	for _, h := range n.prepared {
		if h.says == "slow" {
			r.Holding = append(r.Holding, wire.Hold{TenantRelease: wire.TenantRelease{Name: h.Name, Release: h.Release}, Reason: "tasting"})
		}
	}
	must(0, s.Report(ctx, n.name, *r))
	r.Failures, r.Soaked, r.Used = nil, nil, nil
	return news
}

func (n *fakeNode) take(s *Service, page *wire.Feed, entry wire.Entry) {
	h, whole := held{Entry: entry}, entry
	switch {
	case entry.Deletes():
		if delete(n.prepared, entry.Name); !entry.Prepare {
			delete(n.serving, entry.Name)
		}
		return
	case !entry.Brief:
		if routes := must(page.Documents().Of(&entry)).Routes; len(routes) > 0 && routes[0].Respond != nil {
			h.says = routes[0].Respond.Body
		}
	case n.prepared[entry.Name].Release == entry.Release:
		h.says, whole = n.prepared[entry.Name].says, n.ready[entry.Name]
	case n.serving[entry.Name].Release == entry.Release:
		h.says, whole = n.serving[entry.Name].says, n.whole[entry.Name]
	default:
		found := must(s.Lookup(context.Background(), wire.Lookup{Stage: n.report.Stage, Names: []string{entry.Name}}))
		for _, whole := range found.Entries {
			n.take(s, &found.Feed, whole)
		}
		return
	}
	switch delete(n.prepared, entry.Name); {
	case h.says == "poison":
		n.fail(h, wire.FailedTasting)
	case entry.Prepare:
		n.prepared[entry.Name], n.ready[entry.Name] = h, whole
	default:
		if n.serving[entry.Name], n.whole[entry.Name] = h, whole; n.onServe != nil {
			n.onServe(h)
		}
	}
}

func (n *fakeNode) fail(h held, kind wire.FailureKind) {
	n.report.Failures = append(n.report.Failures, wire.Failure{
		TenantRelease: wire.TenantRelease{Name: h.Name, Release: h.Release}, Kind: kind, Reason: "it is " + string(kind),
	})
}

// fakeFleet is a control, its nodes, and its clock.
type fakeFleet struct {
	t     *testing.T
	s     *Service
	nodes []*fakeNode
	clock atomic.Int64
}

// withFleet runs a test on each kind of database, with a node in each of the stages.
func withFleet(t *testing.T, stages []int, test func(*fakeFleet)) {
	t.Parallel()
	testkit.Databases(t, func(t *testing.T, url string) {
		f := &fakeFleet{t: t}
		f.clock.Store(time.Now().UnixMilli())
		f.s = open(t, Options{Database: url, Bake: testBake, Settled: true, Now: func() time.Time { return time.UnixMilli(f.clock.Load()) }})
		for i, stage := range stages {
			f.nodes = append(f.nodes, newFakeNode(fmt.Sprint("n", i), stage))
		}
		f.settle()
		test(f)
	})
}

// settle lets everything happen that takes no time.
func (f *fakeFleet) settle() {
	for news := true; news; {
		before := head(f.s)
		news = false
		for _, n := range f.nodes {
			news = !n.down && n.step(f.s) || news
		}
		var due time.Time
		must(0, f.s.roll(context.Background(), func(_ *store.Tx, pass *rollout.Pass) (err error) {
			due, err = pass.Advance()
			return err
		}))
		news = news || head(f.s) != before || !due.IsZero() && !due.After(f.s.now())
	}
}

// pass lets time go by, at the end of which only the nodes that are up are alive.
func (f *fakeFleet) pass(d time.Duration) {
	f.clock.Add(max(d-wire.NodeTimeout-time.Second, 0).Milliseconds())
	for range min(d, wire.NodeTimeout+time.Second) / time.Second {
		f.settle()
		f.clock.Add(1000)
	}
	f.settle()
}

func saying(name, text string, hosts ...string) wire.Put {
	put := site(name, append(hosts, name+".example.com")...)
	put.Document.Origins = nil
	put.Document.Routes = []tenant.Route{{Paths: []string{"/*"}, Respond: &tenant.Respond{Body: text}}}
	return put
}

func templateSaying(text string) wire.Put {
	return wire.Put{Document: tenant.Document{Template: "app", Routes: saying("", text).Document.Routes}}
}

func heir(name string) wire.Put {
	put := member(name, "")
	put.Document.Routes = nil
	return put
}

// put applies documents, lets the fleet settle, and returns the first one's rollout.
func (f *fakeFleet) put(list ...wire.Put) string {
	f.t.Helper()
	results := must(f.s.Apply(context.Background(), puts(list...))).Results
	if slices.ContainsFunc(results, func(r wire.Result) bool { return r.Outcome == wire.Refused }) {
		f.t.Fatalf("%+v", results)
	}
	f.settle()
	return results[0].Rollout
}

// land applies documents and waits out every bake.
func (f *fakeFleet) land(list ...wire.Put) {
	f.t.Helper()
	id := f.put(list...)
	for i := 0; i < 10 && must(f.s.Status(context.Background())).Rolling > 0; i++ {
		f.pass(testBake)
	}
	f.is(id, wire.Live, "")
}

// says checks what each node answers for a tenant, with "-" for nothing.
func (f *fakeFleet) says(name, want string) {
	f.t.Helper()
	var got []string
	for _, n := range f.nodes {
		h, found := n.serving[name]
		if !found {
			h.says = "-"
		} else if h.Quarantined != "" {
			h.says = "quarantined"
		}
		got = append(got, h.says)
	}
	if strings.Join(got, " ") != want {
		f.t.Fatalf("for %s the nodes say %q, want %q", name, got, want)
	}
}

// count returns how many of a node's tenants say text.
func (n *fakeNode) count(text string) int {
	return len(slices.DeleteFunc(slices.Collect(maps.Values(n.serving)), func(h held) bool { return h.says != text }))
}

func (f *fakeFleet) is(id string, state wire.RolloutState, reason string) wire.Rollout {
	f.t.Helper()
	r := must(f.s.Rollouts(context.Background(), []string{id}, 0))[0]
	if r.State != state || !strings.Contains(r.Reason, reason) {
		f.t.Fatalf("want %s for %q, got %+v", state, reason, r)
	}
	return r
}

func (f *fakeFleet) stores(ref wire.Ref, want uint64) {
	f.t.Helper()
	if _, version, err := f.s.Get(context.Background(), ref); version != want {
		f.t.Fatalf("%v is stored at version %d (%v), want %d", ref, version, err, want)
	}
}

// fault has a node report against what it serves of a tenant.
func (f *fakeFleet) fault(node int, name string, kind wire.FailureKind) {
	f.nodes[node].fail(f.nodes[node].serving[name], kind)
	f.settle()
}
