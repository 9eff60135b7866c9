package control

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/internal/control/acme"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func withACMEDown(t *testing.T, options *Options) {
	ca := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	t.Cleanup(ca.Close)
	options.ACME = acme.Options{Issuers: []acme.Issuer{{Directory: ca.URL}}, Unchecked: true}
}

func TestAChoiceIsValidIfItCanBeAndHoldsUntilItsNextLook(t *testing.T) {
	t.Parallel()
	now := time.Unix(1e9, 0)
	term := rapid.Custom(func(r *rapid.T) store.Term {
		begins := now.Add(-time.Duration(rapid.IntRange(0, 200).Draw(r, "age")) * day)
		if days := rapid.IntRange(0, 200).Draw(r, "days"); days > 20 {
			return store.Term{Begins: begins, Expires: begins.Add(time.Duration(days) * day)}
		}
		return store.Term{}
	})
	rapid.Check(t, func(r *rapid.T) {
		mode := rapid.IntRange(0, 2).Draw(r, "managed")
		c := choice{now: now, eager: mode == 1, refused: mode == 2, ordered: mode != 2 && rapid.Bool().Draw(r, "acme")}
		c.own, c.kept.Term, c.managed = term.Draw(r, "own"), term.Draw(r, "kept"), term.Draw(r, "issued")
		c.byACME, c.digest = rapid.Bool().Draw(r, "byACME"), rapid.SampledFrom([]string{"", "later"}).Draw(r, "digest")
		if could := c.valid(c.own) || c.valid(c.managed) || c.valid(c.kept.Term) && (present(c.own) || c.ordered); could != c.valid(c.term()) {
			r.Fatalf("%s serves", c.winner())
		}
		if c.unrivalled() && (c.winner() != servesOwn || c.wanted()) {
			r.Fatalf("%s serves in place of an import that has no rival", c.winner())
		}
		if c.unimported() && (c.winner() == servesManaged) != present(c.managed) {
			r.Fatalf("%s serves where there is no import", c.winner())
		}
		later := c
		if later.now = c.next().Add(-time.Second); c.next().IsZero() {
			later.now = now.Add(1000 * day)
		}
		if later.winner() != c.winner() || later.wanted() != c.wanted() {
			r.Fatalf("%s gives way to %s before %v", c.winner(), later.winner(), c.next())
		}
	})
}

func TestNoWayBackBringsBackAnExpiredImport(t *testing.T) {
	withDomainFleet(t, []int{0}, nil, func(f *domainFleet) {
		ctx, shop, own := context.Background(), wire.TenantRef("shop"), testkit.Pair{}
		expired, good, other := f.lasting("shop.example.com", -90*day, -day), f.lasting("shop.example.com", -day, 80*day), f.lasting("shop.example.com", -day, 60*day)
		f.land(certified("1", expired, nil))
		if d := f.domain("shop.example.com", ""); d.Certificate.State != wire.CertificateExpired {
			f.t.Fatalf("got %+v", d)
		}
		f.pass(time.Second)
		then, backup := f.s.now().Format(wire.MomentLayout), backupFile(f.t, f.s)
		f.pass(time.Second)
		for name, goBack := range map[string]func(){
			"rollback":       func() { must(f.s.Rollback(ctx, shop, wire.RollbackRequest{To: 1}, nil)) },
			"rollback --all": func() { must(f.s.RollbackAll(ctx, wire.RollbackAllRequest{To: then})) },
			"restore":        func() { must(restoreFile(f.t, f.s, backup, nil, "")) },
			"a failure":      func() { f.fault(0, "shop", wire.FailedCrashing) },
		} {
			f.land(certified("2", good, nil))
			f.serves(0, own)
			goBack()
			f.serves(0, good)
			f.says("shop", "1")
			if c := f.domain("shop.example.com", "").Certificate; c.State != wire.CertificateValid || c.Note == "" {
				f.t.Fatalf("after %s: %+v", name, c)
			}
		}
		// A certificate that is sound does come back.
		f.land(certified("3", other, nil))
		f.land(certified("4", good, nil))
		must(f.s.Rollback(ctx, shop, wire.RollbackRequest{}, nil))
		f.serves(0, own)
	})
}

func TestAnImportServesUntilACMEReplacesIt(t *testing.T) {
	withDomainFleet(t, []int{0}, withACMEDown, func(f *domainFleet) {
		const host = "shop.example.com"
		own, fresh, ending, issued := testkit.Pair{}, f.lasting(host, -day, 89*day), f.lasting(host, -80*day, 10*day), f.lasting(host, 0, 70*day)
		step := func(put wire.Put, wanted bool, serves testkit.Pair) {
			f.t.Helper()
			f.land(put)
			if f.serves(0, serves); f.wanted(host) != wanted {
				f.t.Fatalf("wanted is not %v", wanted)
			}
		}
		step(certified("", ending, new(false)), false, own)
		step(certified("", ending, nil), true, own)
		step(certified("", fresh, nil), false, own)
		if c := f.domain(host, "").Certificate; !strings.Contains(c.Note, "managed: true") {
			f.t.Errorf("nothing says when ACME takes over: %+v", c)
		}
		step(certified("", own, nil), true, fresh)
		step(certified("", fresh, new(true)), true, own)
		f.issue(issued)
		if f.serves(0, issued); f.domain(host, "").Certificate.Source != wire.SourceACME {
			f.t.Fatalf("got %+v", f.domain(host, ""))
		}
		step(certified("", f.lasting(host, -day, 60*day), new(true)), true, own)
		step(certified("", fresh, nil), false, own)
		step(certified("", ending, nil), true, issued)
		step(certified("", own, new(false)), false, issued)
		if c := f.domain(host, "").Certificate; !strings.Contains(c.Note, "not be renewed") {
			f.t.Errorf("nothing says that it will run out: %+v", c)
		}
		step(certified("", ending, new(false)), false, own)

		// Time alone brings the end of an import near.
		f.land(certified("", f.lasting(host, -2*time.Hour+3*time.Second, time.Hour+time.Second), nil))
		testkit.Eventually(f.t, "ACME's serves", func() bool {
			f.settle()
			return f.wanted(host) && f.nodes[0].whole["shop"].Managed[host].Cert == issued.Cert
		})
	})
}

func TestACertificateReachesATenantInFlight(t *testing.T) {
	withDomainFleet(t, []int{0, 1}, withACMEDown, func(f *domainFleet) {
		first, second := f.lasting("shop.example.com", 0, 70*day), f.lasting("shop.example.com", 0, 80*day)
		f.nodes[1].down = true
		id := f.put(saying("shop", "1"))
		f.issue(first)
		f.serves(0, first)
		f.is(id, wire.Rolling, "")
		f.nodes[1].down = false
		f.pass(testBake)
		f.serves(1, first)

		// It comes between a stage's preparing and its commit.
		apply(f.t, f.s, puts(saying("shop", "2")), "updated")
		page := must(f.s.Feed(context.Background(), wire.FeedRequest{Log: f.nodes[0].report.Log, After: f.nodes[0].report.Applied}))
		f.nodes[0].step(f.s)
		f.issue(second)
		f.serves(0, second)
		f.serves(1, second)
		f.says("shop", "2 1")
		if entry := f.nodes[0].whole["shop"]; !entry.Rolling || entry.Release != page.Entries[0].Release {
			f.t.Errorf("got %+v", entry)
		}
	})
}

func TestATenantHasRoomForEachCertificateThatItOrders(t *testing.T) {
	t.Parallel()
	var options Options
	withACMEDown(t, &options)
	s, hosts := open(t, options), make([]string, maxOrdered+1)
	for i := range hosts {
		hosts[i] = fmt.Sprintf("h%d.example", i)
	}
	put := site("shop", hosts...)
	apply(t, s, puts(put), "refused")
	if refusal := s.boundOrdered(&draft{stored: &put.Document, next: &put.Document}); refusal != nil {
		t.Errorf("a tenant from before ACME cannot be edited: %v", refusal)
	}
	put.Document.Domains[0].Managed = new(false)
	if refusal := s.boundOrdered(&draft{next: &put.Document}); refusal != nil || maxOrdered*(4096+256) > image.MaxSize {
		t.Errorf("the limit does not fit: %v", refusal)
	}
}

func TestAWaitingDomainNamesTheWayRoundTheCheck(t *testing.T) {
	t.Parallel()
	var described wire.Certificate
	if addIssuance(&described, &store.Issuance{State: store.IssuanceWaiting}); !strings.Contains(described.Note, "--acme-precheck off") {
		t.Errorf("got %+v", described)
	}
}

func TestStoredDomainsAreReviewedWhenACMEIsTurnedOn(t *testing.T) {
	t.Parallel()
	options := Options{Data: t.TempDir()}
	s := open(t, options)
	apply(t, s, puts(site("shop", "shop.example.com", "shop.test")), "created")
	check(t, s.Close())
	withACMEDown(t, &options)
	f := &domainFleet{fakeFleet: &fakeFleet{t: t, s: open(t, options)}}
	testkit.Eventually(t, "the host is wanted", func() bool { return f.wanted("shop.example.com") })
	if f.wanted("shop.test") {
		t.Error("a name of the local CA is ordered")
	}
}
