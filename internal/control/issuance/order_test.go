package issuance

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/bulkhead/bulkhead/internal/control/acme"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/testkit/acmetest"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestOnlyHostsThatPointHereAreOrdered(t *testing.T) {
	w := newWorld(t)
	w.answering = func(r *http.Request) bool { return r.Host != "other.example" }
	w.options.Challenges = []string{acme.HTTP01}
	ca := w.addCA(acmetest.Options{EAB: true, BadNonces: 10})
	w.dns.Fail("missing.example", dns.RcodeNameError)
	w.start()
	w.want("a", "a.example", "missing.example", "other.example", "*.a.example", "192.0.2.7")

	w.issued("a.example", ca)
	w.reaches("missing.example", store.IssuanceWaiting, "has no address")
	w.reaches("other.example", store.IssuanceWaiting, "resolves to 127.0.0.1")
	w.reaches("*.a.example", store.IssuanceUnsupported, "--acme-dns-server")
	w.reaches("192.0.2.7", store.IssuanceUnsupported, "IP address")
	w.ordered(ca, 0, "missing.example", "other.example", "*.a.example", "192.0.2.7")

	w.dns.Fail("missing.example", 0)
	w.issued("missing.example", ca)
	w.await("other.example", func(i store.Issuance) bool { return i.Attempts > quietChecks })
	if w.ordered(ca, 1, "a.example", "missing.example"); len(w.told(wire.EventIssued)) != 2 || len(w.told(wire.EventWaiting)) == 0 {
		t.Errorf("the events are %v", w.told(wire.EventIssued))
	}
}

func TestOtherSettingsAreTriedAtOnce(t *testing.T) {
	w := newWorld(t)
	ca := w.addCA(acmetest.Options{EAB: true})
	bound := w.options.Issuers[0]
	w.options.Issuers[0].KeyID = ""
	kill, wait := w.start()
	w.want("a", "a.example", "*.a.example")
	w.reaches("a.example", store.IssuanceFailed, "external account binding")
	w.reaches("*.a.example", store.IssuanceUnsupported, "")
	kill()
	wait()

	w.options.Issuers[0] = bound
	w.options.DNS = &acme.RFC2136{Server: w.dns.Addr, Key: acmetest.KeyName, Algorithm: dns.HmacSHA256, Secret: w.dns.Secret}
	w.start()
	w.issued("a.example", ca)
	w.issued("*.a.example", ca)
}

func TestTheOtherChallengeIsTried(t *testing.T) {
	w := newWorld(t)
	// Port 80 is closed to all for one host, and to the CA alone for the other.
	w.answering = func(r *http.Request) bool { return r.Host == "fenced.example" && r.UserAgent() == "bulkhead" }
	ca := w.addCA(acmetest.Options{})
	w.start()
	w.want("a", "closed.example", "fenced.example")
	w.issued("closed.example", ca)
	w.issued("fenced.example", ca)
	w.ordered(ca, 1, "closed.example")
	w.ordered(ca, 2, "fenced.example")
	if failed := w.told(wire.EventFailed); len(failed) != 1 || !strings.Contains(failed[0].Text, "by http-01") {
		t.Errorf("the failures are %v", failed)
	}
}

func TestTheCAIsNotAskedBeforeTheEdgeAnswers(t *testing.T) {
	w := newWorld(t)
	var asked atomic.Int32
	// The edge answers the check, and then lags with the real challenge.
	w.answering = func(*http.Request) bool { n := asked.Add(1); return n == 1 || n > 3 }
	ca := w.addCA(acmetest.Options{})
	w.start()
	w.want("a", "a.example")
	w.issued("a.example", ca)
	w.ordered(ca, 1, "a.example")
}

func TestRecordsAreAddedBesideOthersAndRemoved(t *testing.T) {
	w := newWorld(t)
	ca := w.addCA(acmetest.Options{})
	w.options.Challenges = []string{acme.DNS01}
	w.options.DNS = &acme.RFC2136{Server: w.dns.Addr, Key: acmetest.KeyName, Algorithm: dns.HmacSHA256, Secret: w.dns.Secret}
	w.dns.Set("_acme-challenge.a.example", "TXT", "theirs")
	w.dns.Set("_acme-challenge.customer.example", "CNAME", "customer.acme.saas.example.")
	w.start()
	hosts := []string{"a.example", "*.a.example", "*.customer.example"}
	w.want("a", hosts...)
	for _, host := range hosts {
		w.issued(host, ca)
	}
	w.ordered(ca, 1, hosts...)
	if left := slices.Concat(w.dns.TXT("_acme-challenge.a.example"), w.dns.TXT("customer.acme.saas.example")); !slices.Equal(left, []string{"theirs"}) {
		t.Errorf("the records left are %q", left)
	}
}

func TestAWrongTSIGKeyUsesNoOrder(t *testing.T) {
	w := newWorld(t)
	ca := w.addCA(acmetest.Options{})
	w.options.DNS = &acme.RFC2136{Server: w.dns.Addr, Key: acmetest.KeyName, Algorithm: dns.HmacSHA256, Secret: "d3Jvbmc="}
	w.start()
	w.want("a", "*.a.example")
	w.reaches("*.a.example", store.IssuanceFailed, "TSIG key")
	w.ordered(ca, 0, "*.a.example")
}

// The engine dies as its request arrives: in one case the CA acts on that request, and in the other not.
func TestARestartAtAnyStepOrdersOnce(t *testing.T) {
	w := newWorld(t)
	ca := w.addCA(acmetest.Options{})
	steps := []acmetest.Step{acmetest.NewAccount, acmetest.NewOrder, acmetest.Authorization, acmetest.Challenge, acmetest.Finalize, acmetest.Certificate, acmetest.RenewalInfo}
	for _, step := range steps {
		for _, fate := range []string{"done", "lost"} {
			host := strings.ToLower(string(step)) + "." + fate + ".example"
			kill, wait := w.start()
			ca.Intercept(func(r acmetest.Request) http.Handler {
				if r.Step != step {
					return nil
				}
				ca.Intercept(nil)
				if kill(); fate == "lost" {
					return http.NotFoundHandler()
				}
				return nil
			})
			w.want("a", host)
			if wait(); step == acmetest.NewOrder && fate == "done" {
				w.await(host, func(store.Issuance) bool { return ca.Orders()[host] == 1 })
			}
			kill, wait = w.start()
			w.issued(host, ca)
			w.ordered(ca, 1, host)
			kill()
			wait()
		}
	}
}

func TestAHostThatMovesOrReturnsKeepsItsOrder(t *testing.T) {
	w := newWorld(t)
	ca := w.addCA(acmetest.Options{})
	var step atomic.Value
	arrived, resume := make(chan struct{}), make(chan struct{})
	ca.Intercept(func(r acmetest.Request) http.Handler {
		if step.CompareAndSwap(r.Step, acmetest.Step("")) {
			arrived <- struct{}{}
			<-resume
		}
		return nil
	})
	w.start()
	during := func(s acmetest.Step, host string, work func()) {
		step.Store(s)
		w.want("a", host)
		<-arrived
		work()
		resume <- struct{}{}
	}
	during(acmetest.Finalize, "moved.example", func() { w.unwant("a", "moved.example"); w.want("b", "moved.example") })
	w.issued("moved.example", ca)
	for host, s := range map[string]acmetest.Step{"early.example": acmetest.NewOrder, "late.example": acmetest.Finalize} {
		during(s, host, func() { w.unwant("a", host) })
		w.reaches(host, store.IssuanceRetired, "")
	}
	if issued := w.told(wire.EventIssued); len(issued) != 1 || issued[0].Tenant != "b" {
		t.Errorf("the events are %v", issued)
	}
	w.unwant("b", "moved.example")
	hosts := []string{"moved.example", "early.example", "late.example"}
	w.want("c", hosts...)
	for _, host := range hosts {
		w.issued(host, ca)
	}
	w.ordered(ca, 1, hosts...)
}

func TestRenewalFollowsTheWindow(t *testing.T) {
	w := newWorld(t)
	ca := w.addCA(acmetest.Options{})
	var (
		urgent   atomic.Bool
		replaces sync.Map
	)
	later := time.Now().Add(70 * 24 * time.Hour).Truncate(time.Second)
	ca.Intercept(func(r acmetest.Request) http.Handler {
		if replaces.Store(r.Replaces, true); r.Step != acmetest.RenewalInfo {
			return nil
		}
		if urgent.Load() {
			return acmetest.RenewalWindow(time.Now().Add(-2*time.Hour), time.Now().Add(-time.Hour), time.Hour)
		}
		return acmetest.RenewalWindow(later, later.Add(time.Hour), time.Second)
	})
	w.start()
	w.want("a", "a.example")
	first, before := w.issued("a.example", ca), w.row("a.example")
	if before.RenewAt.Before(later) || before.RenewAt.After(later.Add(time.Hour)) {
		t.Errorf("it is to be renewed at %v", before.RenewAt)
	}
	urgent.Store(true)
	after := w.await("a.example", func(i store.Issuance) bool { return i.Progress.ID != before.Progress.ID })
	if _, named := replaces.Load(before.Progress.ID); !named || string(w.issued("a.example", ca).RawSubjectPublicKeyInfo) == string(first.RawSubjectPublicKeyInfo) {
		t.Errorf("the order must name the certificate that it replaces (%v), and have a new key", named)
	}
	if after.RenewAt.Sub(after.Progress.Begins) < 5*time.Second {
		t.Errorf("a window that is always past has it renewed again at %v", after.RenewAt)
	}
}

func TestAShortLivedCertificateIsRenewedWithNoWindow(t *testing.T) {
	w := newWorld(t)
	ca := w.addCA(acmetest.Options{Lifetime: 5 * time.Second})
	ca.Intercept(func(r acmetest.Request) http.Handler {
		if r.Step == acmetest.RenewalInfo {
			return http.NotFoundHandler()
		}
		return nil
	})
	w.start()
	w.want("a", "a.example")
	first := w.reaches("a.example", store.IssuanceIssued, "")
	w.await("a.example", func(i store.Issuance) bool { return i.Expires.After(first.Expires) })
	if !first.RenewAt.Before(first.Expires) || len(w.told(wire.EventRenewed)) == 0 {
		t.Errorf("it was %+v", first)
	}
}
