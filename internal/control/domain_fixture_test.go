package control

import (
	"context"
	"crypto/x509"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/testkit/acmetest"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const day = 24 * time.Hour

// domainFleet is a fleet whose control asks for proofs. With ACME, its CA refuses to order, so
// that the test alone gives certificates.
type domainFleet struct {
	*fakeFleet
	dns *acmetest.DNS
	// public is a root that control trusts.
	public *testkit.Authority
}

func withDomainFleet(t *testing.T, stages []int, adjust func(*testing.T, *Options), test func(*domainFleet)) {
	t.Parallel()
	testkit.Databases(t, func(t *testing.T, url string) {
		f := &domainFleet{fakeFleet: &fakeFleet{t: t}, dns: must(acmetest.StartDNS()), public: testkit.NewAuthority(t)}
		t.Cleanup(f.dns.Close)
		f.clock.Store(time.Now().UnixMilli())
		options := Options{
			Database: url, Bake: testBake, Settled: true, Now: func() time.Time { return time.UnixMilli(f.clock.Load()) },
			Domains: DomainOptions{Resolver: netip.MustParseAddrPort(f.dns.Addr), Roots: f.public.Pool(), EdgeHost: "edge.example.net"},
		}
		if adjust != nil {
			adjust(t, &options)
		}
		f.s = open(t, options)
		for _, stage := range stages {
			f.nodes = append(f.nodes, newFakeNode("n"+string(rune('0'+stage)), stage))
		}
		f.settle()
		test(f)
	})
}

// lasting returns a pair from the public root that is valid between two times from now.
func (f *domainFleet) lasting(host string, from, to time.Duration) testkit.Pair {
	return f.public.Sign(f.t, &x509.Certificate{DNSNames: []string{host}, NotBefore: time.Now().Add(from), NotAfter: time.Now().Add(to)})
}

func certified(text string, pair testkit.Pair, managed *bool) wire.Put {
	put := saying("shop", text)
	put.Document.Domains[0] = tenant.Domain{Host: "shop.example.com", Cert: pair.Cert, Key: pair.Key, Managed: managed}
	return put
}

func (f *domainFleet) domain(host, name string) wire.Domain {
	return must(f.s.Domain(context.Background(), host, name))
}

// serves checks that a node was last sent want for shop's host, in place of the document's own.
// The zero Pair stands for the document's own.
func (f *domainFleet) serves(node int, want testkit.Pair) {
	f.t.Helper()
	f.settle()
	if got := f.nodes[node].whole["shop"].Managed["shop.example.com"]; got.Cert != want.Cert || got.Key != want.Key {
		f.t.Fatalf("node %d was sent another certificate; the domain is %+v", node, f.domain("shop.example.com", ""))
	}
}

// issue stores a pair as the issuer would.
func (f *domainFleet) issue(pair testkit.Pair) {
	check(f.t, f.s.store.Write(context.Background(), func(tx *store.Tx) error {
		check(f.t, tx.RenewCertificate(store.Certificate{Host: "shop.example.com", Pair: tenant.KeyPair{Cert: pair.Cert, Key: pair.Key}, RenewAt: store.NotLocal}))
		i := must(tx.Issuance("shop.example.com"))
		i.State, i.Issuer, i.Expires, i.RenewAt = store.IssuanceIssued, "the test", pair.TLS.Leaf.NotAfter, time.Now().Add(day)
		check(f.t, tx.SaveIssuance(&i))
		return f.s.certificateChanged(tx, "shop.example.com")
	}))
}

func (f *domainFleet) wanted(host string) (wanted bool) {
	check(f.t, f.s.store.Read(context.Background(), func(tx *store.Tx) error {
		i, err := tx.Issuance(host)
		wanted = i.Host != "" && i.State != store.IssuanceRetired
		return err
	}))
	return wanted
}

// withholds checks the hosts that the first node is not to serve for a tenant, and that the counts agree with the list.
func (f *domainFleet) withholds(name, want string) {
	f.t.Helper()
	f.settle()
	if got := strings.Join(f.nodes[0].whole[name].Withheld, " "); got != want {
		f.t.Fatalf("%s withholds %q, want %q", name, got, want)
	}
	check(f.t, f.s.store.Read(context.Background(), func(tx *store.Tx) error {
		counts, listed := must(f.s.domainStatus(tx)).States, 0
		for _, state := range wire.CertificateStates() {
			page := must(tx.Domains(wire.DomainFilter{State: state}, "", "", wire.MaxPageItems))
			if listed += len(page); len(page) != counts[state] {
				f.t.Errorf("%d are listed as %s, and the counts are %v", len(page), state, counts)
			}
		}
		if claimed := tx.Counters().Domains; claimed != listed-counts[wire.CertificatePending] {
			f.t.Errorf("%d hosts are claimed, and the counts are %v", claimed, counts)
		}
		return nil
	}))
}

func tokenOf(name string) context.Context {
	return WithActor(context.Background(), Actor{Name: "token", Tenant: name})
}

// ask applies a document with its tenant's token.
func (f *domainFleet) ask(put wire.Put) wire.Result {
	f.t.Helper()
	result := must(f.s.Apply(tokenOf(put.Document.Name), puts(put))).Results[0]
	if result.Outcome == wire.Refused {
		f.t.Fatalf("%+v", result)
	}
	return result
}

// prove creates a pending domain's record, and asks for a look at once.
func (f *domainFleet) prove(name, host string) wire.Domain {
	record := f.domain(host, name).Records[0]
	f.dns.Set(record.Name, record.Type, `"other"`, `"`+record.Value+`"`)
	return must(f.s.RetryDomain(tokenOf(name), host, ""))
}
