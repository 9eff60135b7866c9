package testkit

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"net"
	"slices"
	"testing"
	"time"
)

// Pair is a certificate and its key, in the forms that tests need.
type Pair struct {
	// Cert and Key are PEM text.
	Cert, Key string
	TLS       tls.Certificate
}

// Authority is a certificate authority that lasts for one test.
type Authority struct {
	Pair
}

// NewAuthority returns a new root.
func NewAuthority(t testing.TB) *Authority {
	t.Helper()
	return &Authority{sign(t, nil, authorityTemplate(), newKey(t))}
}

func authorityTemplate() *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: "test authority " + rand.Text()},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
}

// Intermediate returns an authority that a signed.
func (a *Authority) Intermediate(t testing.TB) *Authority {
	t.Helper()
	return &Authority{sign(t, &a.TLS, authorityTemplate(), newKey(t))}
}

// Pool returns a pool that trusts a alone.
func (a *Authority) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(a.TLS.Leaf)
	return pool
}

// Issue returns an ECDSA pair for these names and IP addresses, good for servers and clients.
func (a *Authority) Issue(t testing.TB, hosts ...string) Pair {
	t.Helper()
	return a.IssueFor(t, newKey(t), hosts...)
}

// IssueFor is Issue with a key of the caller's.
func (a *Authority) IssueFor(t testing.TB, key crypto.Signer, hosts ...string) Pair {
	t.Helper()
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: hosts[0]},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range hosts {
		if address := net.ParseIP(host); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return sign(t, &a.TLS, template, key)
}

// Sign returns an ECDSA pair for a template. Dates that it leaves out are the usual ones.
func (a *Authority) Sign(t testing.TB, template *x509.Certificate) Pair {
	t.Helper()
	return sign(t, &a.TLS, template, newKey(t))
}

// Revoke returns, as PEM, a CRL that lists these.
func (a *Authority) Revoke(t testing.TB, pairs ...Pair) string {
	t.Helper()
	list := &x509.RevocationList{Number: big.NewInt(1), ThisUpdate: time.Now(), NextUpdate: time.Now().Add(time.Hour)}
	for _, pair := range pairs {
		entry := x509.RevocationListEntry{SerialNumber: pair.TLS.Leaf.SerialNumber, RevocationTime: time.Now()}
		list.RevokedCertificateEntries = append(list.RevokedCertificateEntries, entry)
	}
	der, err := x509.CreateRevocationList(rand.Reader, list, a.TLS.Leaf, a.TLS.PrivateKey.(crypto.Signer))
	Check(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: der}))
}

// With returns the pair for a client that presents these issuers after its certificate.
func (p Pair) With(issuers ...*Authority) Pair {
	for _, issuer := range issuers {
		p.TLS.Certificate = slices.Concat(p.TLS.Certificate, issuer.TLS.Certificate)
	}
	return p
}

func newKey(t testing.TB) crypto.Signer {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Check(t, err)
	return key
}

// sign makes a certificate, which signs itself where issuer is nil.
func sign(t testing.TB, issuer *tls.Certificate, template *x509.Certificate, key crypto.Signer) Pair {
	t.Helper()
	template.NotBefore = cmp.Or(template.NotBefore, time.Now().Add(-time.Hour))
	template.NotAfter = cmp.Or(template.NotAfter, time.Now().AddDate(0, 3, 0))
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	Check(t, err)
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	Check(t, err)
	pair := Pair{
		Cert: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
		Key:  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret})),
	}
	pair.TLS, err = tls.X509KeyPair([]byte(pair.Cert), []byte(pair.Key))
	Check(t, err)
	return pair
}
