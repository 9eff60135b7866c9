package worker

import (
	"crypto/tls"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/breaker"
	"github.com/bulkhead/bulkhead/internal/edge/signed"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

func TestOpenBreakersLeaveNothingUnguarded(t *testing.T) {
	t.Parallel()
	const secret = "0123456789abcdef"
	clients := testkit.NewAuthority(t)
	certificate := clients.Issue(t, "client").TLS
	guarded := answering()
	guarded.Routes[0].SignedURLs, guarded.SigningKeys = &tenant.Signing{}, []tenant.SigningKey{{ID: "k", Secret: secret}}
	guarded.TLS = &tenant.TLSPolicy{ClientCertificates: &tenant.ClientCertificates{CA: clients.Cert}}
	r := newRig(t, map[string]tenant.Document{"rules": guarded, "certificates": guarded, "other": guarded})
	r.start(0, 1)
	// Each request has a connection of its own, since a certificate is judged once for each.
	ask := func(name string, sign bool, shown ...tls.Certificate) string {
		v, path := r.visitor(ways["tls"], someone, name), "/"
		v.Transport.(*http.Transport).TLSClientConfig.Certificates = shown
		if sign {
			key, names := signed.Key{ID: []byte("k"), Secret: []byte(secret)}, signed.Names{signed.Expires, signed.KeyID, signed.Signature}
			path = signed.Sign(key, names, true, name+".rig.test", path, time.Now().Add(time.Hour)).String()
		}
		return v.ask(name, path)
	}
	for name, feature := range map[string]breaker.Feature{"rules": breaker.Rules, "certificates": breaker.Certificates} {
		same(t, name+", before", ask(name, true, certificate), "200")
		b, packed := breaker.New(&r.Breakers, feature, func() error { return nil }), board.NewName(name)
		testkit.Eventually(t, "the breaker of "+name+" opens", func() bool {
			b.Fail(&packed, errors.New("a fault"))
			return ask(name, true, certificate) == "503"
		})
		if status := ask(name, false, certificate); status != "503" && status != "403" { // the latter as a trial
			t.Errorf("%s, with no signature: %s", name, status)
		}
		same(t, name+", with no certificate", ask(name, true), "403")
		same(t, "another tenant", ask("other", true, certificate), "200")
	}
}
