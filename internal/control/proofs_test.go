package control

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// listing is a tenant with NAME.test, and these hosts.
func listing(name, text string, hosts ...string) wire.Put {
	put := saying(name, text, hosts...)
	put.Document.Domains[len(hosts)].Host = name + ".test"
	return put
}

func refusedFor(err error, cause Cause) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.Cause == cause
}

func TestAPendingDomainBlocksNobodyAndServesOnceProved(t *testing.T) {
	withDomainFleet(t, []int{0}, withACMEDown, func(f *domainFleet) {
		const host = "www.example.org"
		squatted := f.ask(listing("squatter", "", host)).Pending[0].Records[0]
		record := f.ask(listing("shop", "", host)).Pending[0].Records[0]
		f.withholds("shop", host)
		if record.Name != "_dnsauth."+host || record.Value == squatted.Value || f.wanted(host) {
			f.t.Fatalf("got %v and %v", record, squatted)
		}
		f.dns.Set(record.Name, "TXT", `"`+record.Value+`"`)
		testkit.Eventually(f.t, "control finds the record", func() bool { return f.wanted(host) })
		f.withholds("shop", "")
		if d := f.prove("squatter", host); !strings.Contains(d.Certificate.LastError, "belongs to another tenant") || f.domain(host, "").Tenant != "shop" {
			f.t.Fatalf("got %+v", d)
		}
		f.ask(listing("squatter", ""))
		f.withholds("squatter", "")

		// What lies under a proved name needs no more; its parent and its siblings do.
		f.ask(listing("shop", "", host, "a.b."+host, "*."+host, "example.org", "x.example.org"))
		f.withholds("shop", "example.org x.example.org")
		f.prove("shop", "example.org")
		must(f.s.RetryDomain(tokenOf("shop"), "x.example.org", ""))
		f.withholds("shop", "")
	})
}

func TestEveryPathOfATokenLeavesADomainPending(t *testing.T) {
	withDomainFleet(t, []int{0}, withACMEDown, func(f *domainFleet) {
		const host = "www.example.org"
		own, operator, shop := tokenOf("shop"), context.Background(), wire.TenantRef("shop")
		with, bare := listing("shop", "", host), listing("shop", "")
		f.land(with)
		f.ask(listing("shop", "what is stored stays", host))
		f.withholds("shop", "")
		for _, bringIn := range []func(){
			func() { f.ask(with) },
			func() { must(f.s.Put(own, &with.Document, nil)) },
			func() { must(f.s.PutDomain(own, "shop", tenant.Domain{Host: host}, nil)) },
			func() { must(f.s.Rollback(own, shop, wire.RollbackRequest{To: 1}, nil)) },
			func() { f.put(with); must(f.s.Delete(own, shop, nil)); f.ask(with) },
			// Nor does the operator take it by the way.
			func() { f.ask(with); f.put(listing("shop", "edited", host)) },
			func() { f.ask(with); f.land(bare); must(f.s.Rollback(operator, shop, wire.RollbackRequest{}, nil)) },
			func() { f.ask(with); f.settle(); f.land(bare); f.fault(0, "shop", wire.FailedCrashing) },
			func() {
				f.ask(with)
				file := backupFile(f.t, f.s)
				f.land(bare)
				must(restoreFile(f.t, f.s, file, nil, ""))
			},
		} {
			f.land(bare)
			bringIn()
			f.withholds("shop", host)
		}
		must(f.s.PutDomain(operator, "shop", tenant.Domain{Host: host}, nil))
		f.withholds("shop", "")
		must(f.s.PutDomain(own, "shop", tenant.Domain{Host: "acme.test", Managed: new(true)}, nil))
		f.withholds("shop", "acme.test")
		must(f.s.ApproveDomain(operator, "acme.test", ""))
		f.withholds("shop", "")
	})
}

func TestANameOfTheLocalCAGoesToACMEOnlyWithProof(t *testing.T) {
	withDomainFleet(t, []int{0}, withACMEDown, func(f *domainFleet) {
		own := tokenOf("shop")
		manage := func(ctx context.Context, host string, on bool) error {
			_, err := f.s.PutDomain(ctx, "shop", tenant.Domain{Host: host, Managed: &on}, nil)
			return err
		}
		f.ask(listing("shop", "", "*.all.test"))
		if c := f.domain("shop.test", "").Certificate; c.Source != wire.SourceLocalCA || !strings.Contains(c.Note, "managed: true") {
			f.t.Errorf("nothing says how to get ACME's certificate: %+v", c)
		}
		if err := manage(own, "shop.test", true); !refusedFor(err, Invalid) || f.wanted("shop.test") {
			f.t.Fatalf("got %v", err)
		}
		check(f.t, manage(own, "one.all.test", true))
		f.withholds("shop", "one.all.test")
		f.prove("shop", "one.all.test")
		check(f.t, errors.Join(manage(own, "one.all.test", false), manage(own, "one.all.test", true)))
		check(f.t, errors.Join(manage(context.Background(), "*.all.test", true), manage(own, "two.all.test", true)))
		f.withholds("shop", "")
	})
}

func TestOnlyAPublicCertificateWithItsKeyIsAProof(t *testing.T) {
	withDomainFleet(t, []int{0}, nil, func(f *domainFleet) {
		add := func(ctx context.Context, host string, pair testkit.Pair) {
			must(f.s.PutDomain(ctx, "shop", tenant.Domain{Host: host, Cert: pair.Cert, Key: pair.Key}, nil))
		}
		own, issuer := tokenOf("shop"), f.public.Intermediate(f.t)
		chained := issuer.Issue(f.t, "a.example.org")
		chained.Cert += issuer.Cert
		f.land(listing("shop", ""))
		add(own, "a.example.org", testkit.NewAuthority(f.t).Issue(f.t, "a.example.org"))
		add(own, "b.example.org", f.lasting("b.example.org", -2*day, -day))
		f.withholds("shop", "a.example.org b.example.org")
		add(own, "a.example.org", chained)

		// The operator's key, which the tenant has never seen, is no proof.
		add(context.Background(), "shop.saas.example", f.public.Issue(f.t, "*.saas.example"))
		document, _, _ := f.s.Get(own, wire.TenantRef("shop"))
		given := document.Domains[indexOf(document.Domains, "shop.saas.example")]
		add(own, "bank.saas.example", testkit.Pair{Cert: given.Cert, Key: given.Key})
		must(f.s.PutDomain(own, "shop", tenant.Domain{Host: "more.test"}, nil))
		f.withholds("shop", "b.example.org bank.saas.example")
	})
}

func TestATokenLastsAWeekAndRetriesAreLimited(t *testing.T) {
	withDomainFleet(t, []int{0}, nil, func(f *domainFleet) {
		own := tokenOf("shop")
		old := f.ask(listing("shop", "", "example.org")).Pending[0].Records[0]
		f.clock.Add(tokenLife.Milliseconds())
		f.dns.Set(old.Name, "TXT", `"`+old.Value+`"`)
		d, err := f.s.RetryDomain(own, "example.org", "")
		if d.Certificate.State != wire.CertificatePending || d.Records[0].Value == old.Value {
			f.t.Fatalf("got %+v, %v", d, err)
		}
		for i := 0; i < 10*retryBurst && !refusedFor(err, TooOften); i++ {
			_, err = f.s.RetryDomain(own, "nobodys.example.org", "")
		}
		if !refusedFor(err, TooOften) {
			f.t.Errorf("got %v", err)
		}
	})
}

func TestPendingDomainsAreLimited(t *testing.T) {
	t.Parallel()
	many := make([]string, maxPending+1)
	for i := range many {
		many[i] = fmt.Sprintf("%d.example.net", i)
	}
	s, put := open(t, Options{}), listing("shop", "", many...)
	p, c := s.newPlanner(), &change{ref: wire.TenantRef("shop"), actor: Actor{Tenant: "shop"}, draft: &draft{next: &put.Document}}
	p.service = &Service{}
	check(t, s.store.Read(t.Context(), func(tx *store.Tx) error {
		p.tx = tx
		return p.planHosts(c)
	}))
	if c.refusal == nil {
		t.Error("a tenant may have any number")
	}
}

func TestASilentNameServerHoldsUpOnlyItsOwnTenant(t *testing.T) {
	t.Parallel()
	silent := must(net.ListenPacket("udp", "127.0.0.1:0"))
	defer silent.Close()
	f := &domainFleet{fakeFleet: &fakeFleet{t: t, s: open(t, Options{Domains: DomainOptions{Resolver: netip.MustParseAddrPort(silent.LocalAddr().String())}})}}
	var hosts []string
	for i := range 10 * roundProofs {
		hosts = append(hosts, fmt.Sprintf("%d.slow.example", i))
	}
	f.ask(listing("slow", "", hosts...))
	check(t, silent.SetDeadline(time.Now().Add(testkit.Patience)))
	question := make([]byte, 512)
	for asked := 0; !strings.Contains(string(question), "quick"); asked++ {
		_, _, err := silent.ReadFrom(question)
		if check(t, err); asked == 0 {
			f.ask(listing("quick", "", "quick.example"))
		} else if asked > 4*roundProofs {
			t.Fatal("the other tenant's look-up waits behind them")
		}
	}
}
