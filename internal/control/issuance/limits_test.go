package issuance

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/acme"
	"github.com/bulkhead/bulkhead/internal/control/acme/schedule"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/testkit/acmetest"
)

func numbered(count int, domain string) (hosts []string) {
	for n := range count {
		hosts = append(hosts, fmt.Sprintf("h%d.%s", n, domain))
	}
	return hosts
}

// settled waits until each host is issued or limited, and counts the former.
func (w *world) settled(hosts []string) (issued int) {
	for _, host := range hosts {
		i := w.await(host, func(i store.Issuance) bool { return i.State != store.IssuancePending && i.Holder == "" })
		if i.State == store.IssuanceIssued {
			issued++
		}
	}
	return issued
}

func TestTheFallbackTakesOver(t *testing.T) {
	w := newWorld(t)
	first, second := w.addCA(acmetest.Options{}), w.addCA(acmetest.Options{EAB: true})
	w.start()
	for host, hook := range map[string]acmetest.Hook{
		"down.example":    acmetest.Outage,
		"broken.example":  onOrder(acmetest.Problem(http.StatusInternalServerError, "serverInternal", 0)),
		"refused.example": onOrder(acmetest.Problem(http.StatusBadRequest, "rejectedIdentifier", 0)),
		"limited.example": onOrder(acmetest.RateLimited(time.Hour)),
	} {
		first.Intercept(hook)
		w.want("a", host)
		w.issued(host, second)
		w.retry(host)
	}
	first.Intercept(nil)
	w.want("a", "back.example")
	w.issued("back.example", first)
	if count, _, err := Renew(t.Context(), w.db, w.options, Renewal{Issuer: "fallback"}); count != 4 || err != nil {
		t.Fatal(count, err)
	}
	w.await("down.example", func(i store.Issuance) bool { return i.Issuer == first.Directory })
	w.ordered(first, 1, "back.example")
}

func TestAnOutageLeavesCertificatesAndEnds(t *testing.T) {
	w := newWorld(t)
	ca := w.addCA(acmetest.Options{})
	w.start()
	w.want("a", "old.example")
	before := w.reaches("old.example", store.IssuanceIssued, "")
	ca.Intercept(acmetest.Outage)
	if _, _, err := Renew(t.Context(), w.db, w.options, Renewal{Hosts: []string{"old.example"}}); err != nil {
		t.Fatal(err)
	}
	w.want("a", "new.example")
	w.reaches("new.example", store.IssuanceFailed, "failed")
	if during := w.reaches("old.example", store.IssuanceFailed, "failed"); !during.Expires.Equal(before.Expires) {
		t.Errorf("the certificate is now %+v", during)
	}
	ca.Intercept(nil)
	w.issued("new.example", ca)
	w.issued("old.example", ca)
	w.ordered(ca, 2, "old.example")
}

func TestRetryAfterHoldsAtItsScope(t *testing.T) {
	w := newWorld(t)
	ca := w.addCA(acmetest.Options{})
	ca.Intercept(onOrder(acmetest.RateLimited(time.Hour), "a.example", "c.example", "d.example"))
	w.start()
	// One refusal is the host's, and two in a row are the account's.
	for _, host := range []string{"a.example", "b.example", "c.example", "d.example", "e.example"} {
		w.want("a", host)
		if w.settled([]string{host}) == 1 != (host == "b.example") {
			t.Fatalf("%+v", w.row(host))
		}
	}
	w.retry("a.example")
	w.await("a.example", func(i store.Issuance) bool { return time.Until(i.Due) > 50*time.Minute })
	if asked := ca.Requests(acmetest.NewOrder); asked != 4 {
		t.Errorf("the CA was asked %d times", asked)
	}
}

func TestOneTenantCannotUseUpTheOrders(t *testing.T) {
	w := newWorld(t)
	ca := w.addCA(acmetest.Options{})
	w.options.Issuers[0].Limits = schedule.Limits{Orders: schedule.Rate{Count: 10, Per: 24 * time.Hour}}
	w.start()
	many := numbered(30, "big.example")
	w.want("big", many...)
	if issued := w.settled(many); issued != 8 {
		t.Errorf("%d of the big tenant's were issued", issued)
	}
	w.want("small", "small.example")
	before := w.issued("small.example", ca)
	w.want("late", "late.example")
	w.reaches("late.example", store.IssuanceLimited, "10 in 24h")
	if _, _, err := Renew(t.Context(), w.db, w.options, Renewal{Tenant: "small"}); err != nil {
		t.Fatal(err)
	}
	w.await("small.example", func(i store.Issuance) bool { return !i.Progress.Forced })
	if w.issued("small.example", ca).Equal(before) {
		t.Error("no room was kept for a renewal")
	}
}

func TestQueuedHostsFollowAtTheRate(t *testing.T) {
	w := newWorld(t)
	ca := w.addCA(acmetest.Options{})
	w.options.Issuers[0].Limits = schedule.Limits{Orders: schedule.Rate{Count: 2, Per: 200 * time.Millisecond}, Domain: schedule.Rate{Count: 1, Per: time.Hour}}
	w.start()
	hosts := []string{"a.example", "b.example", "c.example", "d.example", "e.example", "f.example"}
	w.want("a", hosts...)
	for _, host := range hosts {
		w.issued(host, ca)
	}
	w.want("a", "www.a.example")
	w.reaches("www.a.example", store.IssuanceLimited, "new hosts under a.example")
}

func TestHostsThatHangDelayNoOtherTenant(t *testing.T) {
	w := newWorld(t)
	ca := w.addCA(acmetest.Options{})
	w.options.Challenges = []string{acme.HTTP01}
	// These hang for as long as they are let, and would fill every place.
	many := numbered(places[firsts]+10, "big.example")
	w.publishing = func(ctx context.Context, host string) {
		if host != "small.example" {
			<-ctx.Done()
		}
	}
	w.start()
	w.want("big", many...)
	w.want("small", "small.example")
	w.issued("small.example", ca)
}
