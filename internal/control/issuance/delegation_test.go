package issuance

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/testkit/acmetest"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// publishText stands in for the fleet's DNS servers.
func (w *world) publishText(_ context.Context, r wire.TextRecord) (func(), error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.dns.Set(r.Name, "TXT", append(w.dns.TXT(r.Name), r.Value)...)
	return func() {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		w.dns.Set(r.Name, "TXT", slices.DeleteFunc(w.dns.TXT(r.Name), func(text string) bool { return text == r.Value })...)
	}, nil
}

func TestADelegationServesItsOwnTenantAlone(t *testing.T) {
	const zone = "edge.example.net"
	w := newWorld(t)
	ca := w.addCA(acmetest.Options{})
	for host, label := range map[string]string{
		"a.example": DelegationLabel("a", "a.example"), "free.example": "any.name",
		"left.example": DelegationLabel("a", "left.example"), "under.example": "a", "twin.example": "any.name",
	} {
		w.dns.Set(challengePrefix+host, "CNAME", label+"."+zone+".")
	}
	w.dns.Fail("a.example", dns.RcodeNameError)
	w.dns.Fail("left.example", dns.RcodeNameError)
	w.start()
	w.want("a", "*.a.example")
	w.reaches("*.a.example", store.IssuanceUnsupported, "bulkhead dns")

	w.write(func(tx *store.Tx) error {
		if _, err := tx.Append(store.Revision{Ref: wire.TenantRef("a"), Body: []byte("{}")}); err != nil {
			return err
		}
		if _, err := tx.Claim("twin.example", "a"); err != nil {
			return err
		}
		return tx.SaveDNSRequest(store.DNSRequest{Server: "ns", State: wire.SteeringState{Domain: zone}, Heard: time.Now(), Expires: time.Now().Add(time.Hour)})
	})
	w.want("a", "a.example")
	w.want("b", "*.free.example", "left.example", "*.left.example", "*.under.example", "*.twin.example", "*.plain.example", "plain.example")
	for _, host := range []string{"a.example", "*.a.example", "*.free.example", "plain.example"} {
		w.issued(host, ca)
		w.ordered(ca, 1, host)
	}
	for _, host := range []string{"left.example", "*.left.example", "*.under.example", "*.twin.example"} {
		w.reaches(host, store.IssuanceWaiting, "another tenant")
		w.ordered(ca, 0, host)
	}
	w.reaches("*.plain.example", store.IssuanceWaiting, "CNAME to "+DelegationLabel("b", "plain.example")+"."+zone)
	w.ordered(ca, 0, "*.plain.example")
	if left := w.dns.TXT(DelegationLabel("a", "a.example") + "." + zone); len(left) > 0 {
		t.Errorf("the records left are %q", left)
	}
}
