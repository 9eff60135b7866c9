package control

import (
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/translate"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestVersionsGoOnAfterADelete(t *testing.T) {
	s := open(t, Options{})
	remove := wire.ApplyRequest{Delete: []wire.Ref{wire.TenantRef("shop")}}
	created := apply(t, s, puts(site("shop", "Shop.Example.com.")), "created")[0]
	if same := apply(t, s, puts(site("shop", "shop.example.com")), "unchanged")[0]; same.Rollout != created.Rollout {
		t.Errorf("an unchanged tenant has rollout %s, want %s", same.Rollout, created.Rollout)
	}
	apply(t, s, remove, "deleted")
	apply(t, s, remove, "unchanged")
	if log := entries(s, 0); len(log) != 1 || log[0].Tenant != nil {
		t.Errorf("the feed must hold only the deletion: %+v", log)
	}
	if again := apply(t, s, puts(site("shop", "shop.example.com")), "created")[0]; again.Version != 3 {
		t.Errorf("version %d, want 3", again.Version)
	}
}

func TestEachChangeIsJudgedAlone(t *testing.T) {
	s := open(t, Options{})
	request := puts(site("bad", "no spaces.test"), site("a", "a.test"), site("a", "b.test"), member("orphan", ""))
	request.Delete = []wire.Ref{{Kind: "thing", Name: "a"}}
	apply(t, s, request, "refused created refused refused refused")
}

func TestDryRunWritesNothing(t *testing.T) {
	s := open(t, Options{})
	apply(t, s, puts(site("a", "a.test")), "created")
	before := head(s)
	request := puts(site("a", "b.test"), site("c", "b.test"))
	request.DryRun = true
	result := apply(t, s, request, "updated refused")[0]
	if result.Before.Domains[0].Host != "a.test" || result.After.Domains[0].Host != "b.test" || head(s) != before {
		t.Errorf("got %+v, with the log at %d", result, head(s))
	}
}

func TestHostClaims(t *testing.T) {
	s := open(t, Options{})
	apply(t, s, puts(site("a", "x.test", "a.test"), site("b", "*.x.test"), site("c", "eu.x.test")), "created created created")
	problem := apply(t, s, puts(site("d", "d.test", "X.test")), "refused")[0].Problems[0]
	if problem.Path != "domains[1]" || !strings.Contains(problem.Message, `tenant "a"`) {
		t.Errorf("got %+v", problem)
	}
	apply(t, s, puts(site("b", "x.test"), site("a", "a.test")), "updated updated")
	apply(t, s, puts(site("b", "b.test"), site("a", "x.test")), "updated updated")
	apply(t, s, puts(site("a", "b.test"), site("b", "x.test")), "updated updated")
	// b cannot have c's host, so it keeps the one that d counted on.
	apply(t, s, puts(site("d", "x.test"), site("b", "eu.x.test")), "refused refused")
	request := puts(site("d", "x.test"))
	request.Delete = []wire.Ref{wire.TenantRef("b")}
	apply(t, s, request, "created deleted")
}

func TestTemplateEdits(t *testing.T) {
	s := open(t, Options{})
	remove := wire.ApplyRequest{Delete: []wire.Ref{wire.TemplateRef("app")}}
	apply(t, s, puts(member("picky", "blue"), member("easy", ""), app("blue"), site("other", "other.test")), "created created created created")
	apply(t, s, remove, "refused")
	if problem := apply(t, s, puts(app("green")), "refused")[0].Problems[0]; !strings.Contains(problem.Message, `"picky"`) {
		t.Errorf("got %+v", problem)
	}

	// The change that would have suited picky fails, and takes the others with it.
	blocked := member("picky", "green")
	blocked.Document.Domains[0].Host = "other.test"
	apply(t, s, puts(app("green"), blocked, member("new", "green")), "refused refused refused")

	entries(s, 0)
	before := head(s)
	apply(t, s, puts(app("green"), member("picky", "green")), "updated updated")
	log := entries(s, before)
	slices.SortFunc(log, func(a, b logged) int { return strings.Compare(a.Name, b.Name) })
	if len(log) != 2 || log[0].Name != "easy" || log[0].Version != 1 || len(log[0].Tenant.OriginGroups["green"].Origins) != 1 {
		t.Errorf("the feed must hold easy at its old version under the new template, and picky: %+v", log)
	}

	remove.Delete = append(remove.Delete, wire.TenantRef("easy"))
	remove.Put = []wire.Put{site("picky", "picky.test")}
	apply(t, s, remove, "updated deleted deleted")
}

func TestTemplateWithManyTenants(t *testing.T) {
	const tenants = feedPageItems + 50
	s := open(t, Options{})
	request := puts(app("blue"))
	for i := range tenants {
		request.Put = append(request.Put, member(fmt.Sprint("t", i), ""))
	}
	apply(t, s, request, strings.Repeat("created ", tenants+1))
	entries(s, 0)
	before := head(s)
	apply(t, s, puts(app("green")), "updated")
	if n := len(entries(s, before)); n != tenants {
		t.Errorf("%d tenants are in the feed again, want %d", n, tenants)
	}
	apply(t, s, puts(member("last", "green")), "created")
	apply(t, s, puts(app("blue")), "refused")
}

// A write that lands between a plan and its commit must be taken into account.
func TestPlanOvertakenByAnotherWriter(t *testing.T) {
	for name, race := range map[string]struct {
		slow, fast wire.Put
		outcome    string
	}{
		"tenant after template": {member("picky", "blue"), app("green"), "updated"},
		"template after tenant": {app("green"), member("picky", "blue"), "created"},
		"one host":              {site("a", "x.test"), site("b", "x.test"), "created"},
	} {
		t.Run(name, func(t *testing.T) {
			s := open(t, Options{})
			apply(t, s, puts(app("blue")), "created")
			slow := must(putChange(&race.slow))
			// A condition runs during the first plan, on its snapshot.
			slow.condition = func(uint64) bool {
				if got := must(s.Apply(t.Context(), puts(race.fast))).Results[0]; string(got.Outcome) != race.outcome {
					t.Errorf("the faster change: %+v", got)
				}
				return true
			}
			check(t, s.run(t.Context(), []*change{slow}, false))
			if slow.refusal == nil {
				t.Error("both changes were accepted")
			}
		})
	}
}

func TestConcurrentDomainChangesLoseNothing(t *testing.T) {
	const writers = 20
	s := open(t, Options{})
	apply(t, s, puts(site("shop", "shop.test")), "created")
	var group sync.WaitGroup
	for i := range writers {
		group.Go(func() {
			must(s.PutDomain(t.Context(), "shop", site("", fmt.Sprintf("d%d.test", i)).Document.Domains[0], nil))
		})
	}
	group.Wait()
	if got := entries(s, 0)[0]; len(got.Tenant.Domains) != writers+1 || len(got.Managed) != writers+1 || got.Version != writers+1 {
		t.Errorf("version %d has %d domains and %d certificates", got.Version, len(got.Tenant.Domains), len(got.Managed))
	}
}

func TestSources(t *testing.T) {
	s := open(t, Options{})
	file := func(path, host string) wire.ApplyRequest {
		put := site("shop", host)
		put.Source = path
		return puts(put)
	}
	wantSource := func(want string) {
		t.Helper()
		got := ""
		check(t, s.Sourced(t.Context(), func(_ wire.Ref, source string) error { got += source; return nil }))
		if got != want {
			t.Errorf("the source is %q, want %q", got, want)
		}
	}

	apply(t, s, puts(site("shop", "a.test")), "created")
	wantSource("")
	apply(t, s, file("one.yaml", "a.test"), "unchanged")
	wantSource("one.yaml")

	apply(t, s, puts(site("shop", "api.test")), "updated")
	apply(t, s, file("one.yaml", "a.test"), "unchanged")
	apply(t, s, file("moved.yaml", "a.test"), "unchanged")
	wantSource("moved.yaml")
	if host := entries(s, 0)[0].Tenant.Domains[0].Host; host != "api.test" {
		t.Errorf("an unedited file overwrote the API's edit with %s", host)
	}

	apply(t, s, file("moved.yaml", "b.test"), "updated")
	must(s.Delete(t.Context(), wire.TenantRef("shop"), nil))
	wantSource("")
	apply(t, s, file("moved.yaml", "b.test"), "created")
}

func TestAnyBatchLeavesTheStoreValid(t *testing.T) {
	names := rapid.SampledFrom([]string{"a", "b", "c", "d"})
	hosts := rapid.SampledFrom([]string{"1.test", "2.test", "3.test", "4.example.com", "*.5.test", "6.test"})
	groups := rapid.SampledFrom([]string{"blue", "green"})
	s := open(t, Options{})
	rapid.Check(t, func(r *rapid.T) {
		var request wire.ApplyRequest
		for range rapid.IntRange(1, 5).Draw(r, "changes") {
			put := site(names.Draw(r, "name"), rapid.SliceOfNDistinct(hosts, 1, 2, rapid.ID).Draw(r, "hosts")...)
			switch rapid.IntRange(0, 5).Draw(r, "kind") {
			case 0:
				request.Delete = append(request.Delete, wire.TenantRef(put.Document.Name))
				continue
			case 1:
				request.Delete = append(request.Delete, wire.TemplateRef("app"))
				continue
			case 2:
				put = app(groups.Draw(r, "group"))
			case 3:
				domains := put.Document.Domains
				put = member(put.Document.Name, groups.Draw(r, "group"))
				put.Document.Domains = domains
			}
			request.Put = append(request.Put, put)
		}
		must(s.Apply(t.Context(), request))
		checkStore(r, s)
	})
}

func checkStore(r *rapid.T, s *Service) {
	listed, claimed, tenants := map[string]string{}, map[string]string{}, 0
	for _, entry := range entries(s, 0) {
		if entry.Tenant == nil {
			continue
		}
		tenants++
		if problems := translate.Check(entry.Tenant); len(problems) > 0 || len(entry.Managed) != len(s.localHosts(entry.Tenant)) {
			r.Fatalf("%s has problems %v and %d certificates", entry.Name, problems, len(entry.Managed))
		}
		for _, host := range hostsOf(entry.Tenant) {
			if other := listed[host]; other != "" {
				r.Fatalf("%s and %s both have %s", other, entry.Name, host)
			}
			listed[host] = entry.Name
		}
	}
	var counters store.Counters
	err := s.store.Read(r.Context(), func(tx *store.Tx) error {
		counters = tx.Counters()
		for host := range listed {
			claimed[host] = must(tx.Holder(host))
		}
		return nil
	})
	if err != nil || !maps.Equal(listed, claimed) || counters.Domains != len(listed) || counters.Tenants != tenants {
		r.Fatalf("%d tenants list %v; the store has %v and %+v (%v)", tenants, listed, claimed, counters, err)
	}
}

func TestAHostListedForEachCertificateIsClaimedOnce(t *testing.T) {
	s, authority := open(t, Options{}), testkit.NewAuthority(t)
	twice := site("twice")
	for _, pair := range []testkit.Pair{
		authority.IssueFor(t, must(rsa.GenerateKey(rand.Reader, 2048)), "two.example"), authority.Issue(t, "two.example"),
	} {
		twice.Document.Domains = append(twice.Document.Domains, tenant.Domain{Host: "two.example", Cert: pair.Cert, Key: pair.Key})
	}
	apply(t, s, puts(twice, site("other", "other.example")), "created created")
	apply(t, s, puts(site("rival", "two.example")), "refused")
	apply(t, s, puts(site("twice", "one.example"), site("rival", "two.example")), "updated created")
	if domains := must(s.Status(t.Context())).Domains; domains != 3 {
		t.Errorf("control counts %d domains, want 3", domains)
	}
}

func TestATemplateCannotCutOffARestrictedTenant(t *testing.T) {
	s := open(t, Options{})
	template := func(url string, egress ...string) wire.ApplyRequest {
		return puts(wire.Put{Document: tenant.Document{Template: "app", Origins: []tenant.Origin{{URL: url}}, Limits: &tenant.Limits{Egress: egress}}})
	}
	apply(t, s, template("https://app.example.com"), "created")
	apply(t, s, puts(heir("a")), "created")
	must(s.PutDomain(WithActor(t.Context(), Actor{Name: "a", Tenant: "a"}), "a", tenant.Domain{Host: "more.example.com"}, nil))
	if problem := apply(t, s, template("http://10.0.0.7"), "refused")[0].Problems[0]; !strings.Contains(problem.Message, "limits.egress") {
		t.Errorf("got %+v", problem)
	}
	apply(t, s, template("http://10.0.0.7", "10.0.0.0/24"), "updated")
}
