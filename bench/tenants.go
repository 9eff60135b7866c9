//go:build linux

package main

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"
)

// tenant is one host, with the paths of its certificate and key.
type tenant struct{ Name, Host, Cert, Key string }

func (t tenant) readPair() (cert, key []byte, err error) {
	if cert, err = os.ReadFile(t.Cert); err != nil {
		return nil, nil, err
	}
	key, err = os.ReadFile(t.Key)
	return cert, key, err
}

// authority signs ECDSA P-256 certificates into a folder, and reuses those that
// an earlier run left there.
type authority struct {
	dir   string
	pair  tls.Certificate
	roots *x509.CertPool
}

func openAuthority(dir string) (*authority, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	a := &authority{dir: dir, roots: x509.NewCertPool()}
	root := a.name("bench-ca", "")
	err := a.sign(root, &x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign})
	if err != nil {
		return nil, err
	}
	if a.pair, err = tls.LoadX509KeyPair(root.Cert, root.Key); err != nil {
		return nil, err
	}
	a.roots.AddCert(a.pair.Leaf)
	return a, nil
}

func (a *authority) name(name, host string) tenant {
	base := filepath.Join(a.dir, name)
	return tenant{Name: name, Host: host, Cert: base + ".crt", Key: base + ".key"}
}

func (a *authority) issue(t tenant) error {
	return a.sign(t, &x509.Certificate{
		DNSNames:    []string{t.Host},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
}

// sign writes the key last, so a key that has content marks a whole pair.
func (a *authority) sign(t tenant, template *x509.Certificate) error {
	if info, err := os.Stat(t.Key); err == nil && info.Size() > 0 {
		return nil
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template.Subject = pkix.Name{CommonName: t.Name}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(10, 0, 0)
	parent, signer := a.pair.Leaf, a.pair.PrivateKey
	if template.IsCA {
		parent, signer = template, key
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	if err != nil {
		return err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	if err := os.WriteFile(t.Cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), 0o600); err != nil {
		return err
	}
	return os.WriteFile(t.Key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600)
}

// localhost is the tenant for the load generators: wrk takes the server name
// from the URL, so the name must resolve with no DNS.
func (a *authority) localhost() (tenant, error) {
	t := a.name("local", "localhost")
	return t, a.issue(t)
}

// tenants returns count tenants whose names begin with prefix.
func (a *authority) tenants(ctx context.Context, prefix string, count int) ([]tenant, error) {
	tenants := make([]tenant, count)
	err := inParallel(ctx, count, runtime.NumCPU(), func(i int) error {
		name := fmt.Sprintf("%s%06d", prefix, i)
		tenants[i] = a.name(name, name+".bench.example")
		return a.issue(tenants[i])
	})
	return tenants, err
}

// inParallel calls do for 0 to count-1, width at a time, up to the first error.
func inParallel(ctx context.Context, count, width int, do func(i int) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(width)
	for i := 0; i < count && running.Err() == nil; i++ {
		group.Go(func() error { return do(i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}
