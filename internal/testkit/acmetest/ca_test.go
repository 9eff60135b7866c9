package acmetest_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"testing"
	"time"

	"github.com/mholt/acmez/v3"
	"github.com/mholt/acmez/v3/acme"
	"github.com/miekg/dns"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/testkit/acmetest"
)

// updater solves DNS-01 by RFC 2136.
type updater struct{ *acmetest.DNS }

func (u updater) send(challenge acme.Challenge, change func(*dns.Msg, []dns.RR)) error {
	update := new(dns.Msg).SetUpdate("shop.example.")
	header := dns.RR_Header{Name: challenge.DNS01TXTRecordName() + ".", Rrtype: dns.TypeTXT, Class: dns.ClassINET}
	change(update, []dns.RR{&dns.TXT{Hdr: header, Txt: []string{challenge.DNS01KeyAuthorization()}}})
	update.SetTsig(acmetest.KeyName, dns.HmacSHA256, 300, time.Now().Unix())
	_, _, err := (&dns.Client{TsigSecret: map[string]string{acmetest.KeyName: u.Secret}}).Exchange(update, u.Addr)
	return err
}

func (u updater) Present(_ context.Context, c acme.Challenge) error {
	return u.send(c, (*dns.Msg).Insert)
}

func (u updater) CleanUp(_ context.Context, c acme.Challenge) error {
	return u.send(c, (*dns.Msg).Remove)
}

func TestAWildcardIsIssuedAndOnlyCreatedOrdersAreCounted(t *testing.T) {
	ca, err := acmetest.Start(acmetest.Options{EAB: true, Lifetime: time.Hour})
	testkit.Check(t, err)
	defer ca.Close()
	client := acmez.Client{
		Client:           &acme.Client{Directory: ca.Directory, HTTPClient: ca.Client, PollInterval: 10 * time.Millisecond},
		ChallengeSolvers: map[string]acmez.Solver{acme.ChallengeTypeDNS01: updater{ca.DNS}},
	}
	accountKey, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	account := acme.Account{PrivateKey: accountKey, TermsOfServiceAgreed: true}
	testkit.Check(t, account.SetExternalAccountBinding(t.Context(), client.Client, acme.EAB{KeyID: ca.EABKeyID, MACKey: ca.EABKey}))
	account, err = client.NewAccount(t.Context(), account)
	testkit.Check(t, err)

	chains, err := client.ObtainCertificateForSANs(t.Context(), account, key, []string{"*.shop.example"})
	testkit.Check(t, err)
	block, rest := pem.Decode(chains[0].ChainPEM)
	leaf, err := x509.ParseCertificate(block.Bytes)
	testkit.Check(t, err)
	options := x509.VerifyOptions{Roots: ca.Roots, Intermediates: x509.NewCertPool(), DNSName: "a.shop.example"}
	options.Intermediates.AppendCertsFromPEM(rest)
	_, err = leaf.Verify(options)
	testkit.Check(t, err)
	testkit.Check(t, ca.SetRenewalWindow(leaf.SerialNumber, time.Now(), time.Now().Add(time.Minute)))

	ca.Intercept(func(r acmetest.Request) http.Handler {
		if r.Step == acmetest.NewOrder {
			return acmetest.RateLimited(time.Hour)
		}
		return nil
	})
	if _, err := client.ObtainCertificateForSANs(t.Context(), account, key, []string{"*.shop.example"}); err == nil {
		t.Error("an order passed the rate limit")
	}
	if orders, left := ca.Orders(), ca.DNS.TXT("_acme-challenge.shop.example"); orders["*.shop.example"] != 1 || len(left) != 0 {
		t.Errorf("orders are %v, and records %q are left", orders, left)
	}
}
