package rig

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"math/big"
	"time"
)

// domain is one that the local CA signs for. Wildcard covers every tenant's host.
const (
	domain   = ".loopback.test"
	Wildcard = "*" + domain
)

// FaultPath is the route of a tenant that has a fault.
const FaultPath = "/bug"

// Host returns a tenant's one host.
func Host(tenant string) string { return tenant + domain }

// Names returns count names that begin with prefix.
func Names(prefix string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("%s-%d", prefix, i+1)
	}
	return names
}

// Document is a tenant's, or a part of one.
type Document map[string]any

// Tenant returns a tenant that sends everything to the fleet's origin.
func (f *Fleet) Tenant(name string) Document {
	return Document{"name": name, "domains": []string{Host(name)}, "origins": []string{"http://" + f.Origin.Address}}
}

// Tenants is Tenant for each name.
func (f *Fleet) Tenants(names []string) []Document {
	documents := make([]Document, len(names))
	for i, name := range names {
		documents[i] = f.Tenant(name)
	}
	return documents
}

// With sets a field, and returns the document.
func (d Document) With(field string, value any) Document {
	d[field] = value
	return d
}

// WithFault gives a tenant a route at FaultPath that has a fault, beside a healthy one.
func (d Document) WithFault(fault string) Document {
	return d.With("routes", []Document{{"paths": []string{FaultPath}, "fault": fault}, {"paths": []string{"/*"}}})
}

// WithAction has a tenant run an action for the paths that begin with prefix.
func (d Document) WithAction(prefix string, action Document) Document {
	rule := Document{"when": []Document{{"field": "path", "begins_with": prefix}}, "then": []Document{{"action": "script"}}}
	return d.With("actions", Document{"script": action}).With("rule_sets", Document{"site": []Document{rule}}).With("routes", Document{"rule_sets": "site"})
}

// WithPair gives a tenant's host a certificate.
func (d Document) WithPair(pair Pair) Document {
	return d.With("domains", []Document{{"host": Host(d["name"].(string)), "cert": string(pair.Cert), "key": string(pair.Key)}})
}

// Pair is a self-signed certificate and its key, as PEM.
type Pair struct{ Cert, Key []byte }

// NewPair returns a pair with an ECDSA P-256 key.
func NewPair(host string) (Pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, err
	}
	return selfSign(host, key)
}

// CostlyPair returns a pair with an RSA-4096 key. Finding one takes seconds, so it is
// always the same, and no secret: its primes are the first above 6 and 7 times 2^2045.
func CostlyPair(host string) (Pair, error) {
	one := big.NewInt(1)
	key := &rsa.PrivateKey{PublicKey: rsa.PublicKey{N: big.NewInt(1), E: 65537}}
	totient := big.NewInt(1)
	for _, p := range []struct{ times, plus int64 }{{6, 439}, {7, 263}} {
		prime := new(big.Int).Lsh(big.NewInt(p.times), 2045)
		key.Primes = append(key.Primes, prime.Add(prime, big.NewInt(p.plus)))
		key.N.Mul(key.N, prime)
		totient.Mul(totient, new(big.Int).Sub(prime, one))
	}
	key.D = new(big.Int).ModInverse(big.NewInt(int64(key.E)), totient)
	key.Precompute()
	return selfSign(host, key)
}

func selfSign(host string, key crypto.Signer) (Pair, error) {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: host}, DNSNames: []string{host},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 3, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return Pair{}, err
	}
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	return Pair{
		Cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		Key:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}),
	}, err
}
