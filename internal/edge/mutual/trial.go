package mutual

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"time"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/bulkhead/bulkhead/internal/image/fb"
)

// Try puts a made-up certificate through a check, which must refuse it. It names one of
// the check's CAs as its issuer, so that a signature is tested.
func (c *Check) Try() error {
	issuer := &x509.Certificate{Subject: pkix.Name{CommonName: "nobody"}}
	if authorities, _ := x509.ParseCertificates(c.config.CaBytes()); len(authorities) > 0 {
		issuer.RawSubject = authorities[0].RawSubject
	}
	stranger, err := makeUp(issuer)
	if err != nil {
		return err
	}
	c.revoked(stranger)
	c.allows(stranger)
	if c.Judge([]*x509.Certificate{stranger}, time.Now()).Flaw == Sound {
		return errors.New("a certificate that no CA signed was verified")
	}
	return nil
}

// Probe verifies a certificate of its own, with a check that depends on no tenant.
func Probe() error {
	own, err := makeUp(&x509.Certificate{Subject: pkix.Name{CommonName: trialName}})
	if err != nil {
		return err
	}
	builder := flatbuffers.NewBuilder(0)
	builder.Finish((&fb.ClientCheckT{Ca: own.Raw, Names: []string{trialName}}).Pack(builder))
	check, err := NewCheck(fb.GetRootAsClientCheck(builder.FinishedBytes(), 0))
	if err != nil {
		return err
	}
	if verdict := check.Judge([]*x509.Certificate{own}, time.Now()); verdict.Flaw != Sound {
		return verdict.Flaw.Refusal()
	}
	return nil
}

const trialName = "trial.invalid"

// makeUp returns a certificate that names issuer, and is signed by its own key.
func makeUp(issuer *x509.Certificate) (*x509.Certificate, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: trialName}, DNSNames: []string{trialName}, NotBefore: now.Add(-time.Hour), NotAfter: now.Add(time.Hour),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer, public, private)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}
