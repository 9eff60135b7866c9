package certs

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"time"
)

// GenerateFleet returns a new fleet CA, as PEM for Load. It signs only the admin
// addresses of control, whose names it cannot foresee, so it has no constraints and
// belongs in no system's trust store.
func GenerateFleet(now time.Time) ([]byte, error) {
	root := newRoot("Bulkhead fleet CA "+rand.Text()[:8], now)
	pair, err := sign(root, root, nil)
	return []byte(pair.Cert + pair.Key), err
}

// IssueAdmin returns a certificate for names, which are hosts and IP addresses.
func (a *Authority) IssueAdmin(names []string, now time.Time) (*tls.Certificate, error) {
	leaf := newLeaf(now)
	for _, name := range names {
		if address := net.ParseIP(name); address != nil {
			leaf.IPAddresses = append(leaf.IPAddresses, address)
		} else {
			leaf.DNSNames = append(leaf.DNSNames, name)
		}
	}
	pair, err := sign(leaf, a.root, a.key)
	if err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair([]byte(pair.Cert), []byte(pair.Key))
	return &certificate, err
}

func newRoot(name string, now time.Time) *x509.Certificate {
	return &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.Add(rootLifetime),
		KeyUsage:              x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
		MaxPathLenZero:        true,
	}
}

func newLeaf(now time.Time, hosts ...string) *x509.Certificate {
	return &x509.Certificate{
		// The host is not the common name, which holds only 64 characters.
		Subject:               pkix.Name{Organization: []string{"Bulkhead"}},
		DNSNames:              hosts,
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.Add(leafLifetime),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
}
