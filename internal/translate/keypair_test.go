package translate

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

func ecKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

var rsaKey = sync.OnceValue(func() *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, 2048)) })

func asPEM(label string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
}

func pkcs8(key any) string { return asPEM("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key))) }

type authority struct {
	certificate *x509.Certificate
	key         crypto.Signer
	pem         string
}

func newAuthority(name string, parent *authority) *authority {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true}
	a := &authority{certificate: template, key: ecKey()}
	if parent == nil {
		parent = a
	}
	der := must(x509.CreateCertificate(rand.Reader, template, parent.certificate, a.key.Public(), parent.key))
	a.certificate, a.pem = must(x509.ParseCertificate(der)), asPEM("CERTIFICATE", der)
	return a
}

func (a *authority) issue(key crypto.Signer, year int, hosts ...string) string {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "a.test"}, NotAfter: time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)}
	for _, host := range hosts {
		if address := net.ParseIP(host); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return asPEM("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, a.certificate, key.Public(), a.key)))
}

// pair's certificates have all expired, which must make no difference.
func (a *authority) pair(key crypto.Signer, hosts ...string) tenant.KeyPair {
	return tenant.KeyPair{Cert: a.issue(key, 2001, hosts...), Key: pkcs8(key)}
}

func serving(domains ...tenant.Domain) *tenant.Document {
	return &tenant.Document{Name: "a", Domains: domains, Origins: oneOrigin}
}

func domainOf(host string, pair tenant.KeyPair) tenant.Domain {
	return tenant.Domain{Host: host, Cert: pair.Cert, Key: pair.Key}
}

func chainPEM(der []byte) (text string) {
	for _, certificate := range must(x509.ParseCertificates(der)) {
		text += asPEM("CERTIFICATE", certificate.Raw)
	}
	return text
}

func TestAChainInAnyOrderIsServedLeafFirst(t *testing.T) {
	root := newAuthority("root", nil)
	upper := newAuthority("upper", root)
	lower := newAuthority("lower", upper)
	key := ecKey()
	leaf := lower.issue(key, 2002, "a.test")
	blocks := []string{leaf, lower.pem, upper.pem, upper.pem, root.pem, lower.issue(key, 2001, "a.test"), lower.issue(ecKey(), 2003, "a.test"), pkcs8(key)}
	rapid.Check(t, func(r *rapid.T) {
		combined := strings.Join(rapid.Permutation(blocks).Draw(r, "blocks"), "Bag Attributes\n")
		out := load(t, serving(tenant.Domain{Host: "a.test", Cert: combined}), nil)
		if got := chainPEM(out.KeyPairs[0].Chain); got != leaf+lower.pem+upper.pem+root.pem {
			r.Fatalf("got\n%s", got)
		}
	})
}

func TestKeyFormats(t *testing.T) {
	ca, ec, edwards := newAuthority("root", nil), ecKey(), ed25519.NewKeyFromSeed([]byte(rand.Text() + rand.Text())[:ed25519.SeedSize])
	for name, c := range map[string]struct {
		key  crypto.Signer
		text string
	}{
		"PKCS#1":     {rsaKey(), asPEM("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(rsaKey()))},
		"PKCS#8 RSA": {rsaKey(), pkcs8(rsaKey())},
		"PKCS#8 EC":  {ec, pkcs8(ec)},
		"SEC 1":      {ec, asPEM("EC PARAMETERS", []byte{6, 8, 42, 134, 72, 206, 61, 3, 1, 7}) + asPEM("EC PRIVATE KEY", must(x509.MarshalECPrivateKey(ec)))},
		"Ed25519":    {edwards, pkcs8(edwards)},
	} {
		out := load(t, serving(tenant.Domain{Host: "a.test", Cert: ca.issue(c.key, 2001, "a.test"), Key: c.text}), nil)
		if asPEM("PRIVATE KEY", out.KeyPairs[0].Key) != pkcs8(c.key) {
			t.Errorf("%s: the image has another key", name)
		}
	}
}

func TestBadPairsAreExplained(t *testing.T) {
	ca := newAuthority("root", nil)
	good := ca.pair(ecKey(), "a.test")
	legacy := string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Headers: map[string]string{"Proc-Type": "4,ENCRYPTED"}, Bytes: []byte{1}}))
	for _, c := range []struct{ cert, key, field, want string }{
		{good.Cert, pkcs8(ecKey()), "key", "fits no certificate"},
		{good.Cert, "", "key", "has no key"},
		{good.Cert, good.Cert, "key", "no private key"},
		{good.Cert, good.Key + pkcs8(ecKey()), "key", "several private keys"},
		{good.Cert, asPEM("ENCRYPTED PRIVATE KEY", []byte{1}), "key", "encrypted"},
		{good.Cert, legacy, "key", "encrypted"},
		{good.Cert, asPEM("PRIVATE KEY", []byte{1}), "key", "damaged"},
		{good.Cert, asPEM("PRIVATE KEY", make([]byte, 9000)), "key", "too large"},
		{good.Cert, pkcs8(must(rsa.GenerateKey(rand.Reader, 1024))), "key", "has 1024 bits"},
		{good.Cert, pkcs8(must(ecdsa.GenerateKey(elliptic.P224(), rand.Reader))), "key", "TLS cannot sign"},
		{"", good.Key, "cert", "missing"},
		{good.Key, good.Cert, "cert", "changed places"},
		{good.Cert + ca.pem[:100], good.Key, "cert", "cut short"},
		{strings.ReplaceAll(good.Cert, "\n", " "), good.Key, "cert", "damaged"},
		{asPEM("CERTIFICATE", []byte{1}), good.Key, "cert", "cannot be read"},
		{asPEM("CERTIFICATE REQUEST", []byte{1}), good.Key, "cert", "signing request"},
		{good.Cert + strings.Repeat(ca.pem, maxChain), good.Key, "cert", "may have 16"},
	} {
		refused(t, serving(tenant.Domain{Host: "a.test", Cert: c.cert, Key: c.key}), "domains[0]."+c.field, c.want)
	}
}

func TestACertificateMustCoverItsHost(t *testing.T) {
	ca := newAuthority("root", nil)
	pair := ca.pair(ecKey(), "*.A.test", "x.b.test", "2001:db8::1", "192.0.2.1")
	for _, host := range []string{"x.a.test", "*.a.test", "ü.a.test", "X.b.test.", "[2001:db8:0::1]", "192.0.2.1"} {
		load(t, serving(domainOf(host, pair)), nil)
	}
	for _, host := range []string{"a.test", "x.y.a.test", "*.x.a.test", "*.b.test", "192.0.2.2"} {
		refused(t, serving(domainOf(host, pair)), "domains[0].cert", "does not cover")
	}
	refused(t, serving(domainOf("a.test", ca.pair(ecKey()))), "domains[0].cert", "common name")
}

func TestPairsAreOrderedSharedAndManaged(t *testing.T) {
	ca := newAuthority("root", nil)
	slow, fast, managed := ca.pair(rsaKey(), "*.test"), ca.pair(ecKey(), "*.test"), ca.pair(ecKey(), "c.test")
	both := tenant.Domain{Host: "b.test", Certificates: []tenant.KeyPair{slow, fast, {Cert: fast.Key + fast.Cert}}}
	d := serving(domainOf("a.test", slow), both, domainOf("A.test", fast), tenant.Domain{Host: "C.test"}, tenant.Domain{Host: "d.test"})
	out := load(t, d, map[string]tenant.KeyPair{"c.test": managed})
	for i, want := range [][]uint32{{0, 1}, {0, 1}, {2}, nil} {
		if !slices.Equal(out.Domains[i].KeyPairs, want) {
			t.Errorf("%s has pairs %v, want %v", out.Domains[i].Host, out.Domains[i].KeyPairs, want)
		}
	}
	if !slices.EqualFunc(out.KeyPairs, []tenant.KeyPair{fast, slow, managed}, func(a *fb.KeyPairT, b tenant.KeyPair) bool { return chainPEM(a.Chain) == b.Cert }) {
		t.Errorf("the image has %d pairs, or has them in another order", len(out.KeyPairs))
	}
	if leaves, err := Certificates(both); err != nil || len(leaves) != 3 || leaves[0].PublicKeyAlgorithm != x509.RSA {
		t.Errorf("got %d leaves, %v", len(leaves), err)
	}
	if _, err := Image(d, Inputs{Managed: map[string]tenant.KeyPair{"c.test": {Cert: managed.Cert, Key: fast.Key}}}); err == nil {
		t.Error("a managed pair with the wrong key was accepted")
	}
}

func TestARedactedKeyPassesCheckButMakesNoImage(t *testing.T) {
	ca := newAuthority("root", nil)
	pair := ca.pair(ecKey(), "a.test")
	pair.Cert = ca.pem + pair.Cert
	d := serving(domainOf("a.test", pair)).Redacted()
	if _, err := Image(d, Inputs{}); err == nil || Check(d) != nil {
		t.Errorf("Image gives %v, and Check %v", err, Check(d))
	}
}

func TestOriginTLS(t *testing.T) {
	ca, other := newAuthority("root", nil), newAuthority("other", nil)
	client := ca.pair(ecKey())
	d := &tenant.Document{Name: "a", Origins: []tenant.Origin{{URL: "https://a", CA: ca.pem + other.pem, ClientCert: client.Cert, ClientKey: client.Key}}}
	origin := load(t, d, nil).Groups[0].Origins[0]
	if chainPEM(origin.Ca) != ca.pem+other.pem || chainPEM(origin.Client.Chain) != client.Cert || asPEM("PRIVATE KEY", origin.Client.Key) != client.Key {
		t.Error("the image has other certificates or another key")
	}
	// With the key cut out, the field must not read as "trust the system's CAs".
	d.Origins = []tenant.Origin{{URL: "https://a", CA: client.Key}}
	refused(t, d.Canonical(), "origins[0].ca", "no BEGIN CERTIFICATE")
}

// BenchmarkImport is one tenant's share of an import: file, store, feed and image.
func BenchmarkImport(b *testing.B) {
	ca := newAuthority("root", nil)
	var text bytes.Buffer
	for i := range b.N {
		host := fmt.Sprintf("t%d.test", i)
		pair := ca.pair(ecKey(), host)
		fmt.Fprintf(&text, "---\nname: t%d\norigins: [http://127.0.0.1:9000]\ndomains:\n  - {host: %s, cert: %q, key: %q}\n", i, host, pair.Cert, pair.Key)
	}
	path := filepath.Join(b.TempDir(), "all.yaml")
	if err := os.WriteFile(path, text.Bytes(), 0o600); err != nil {
		b.Fatal(err)
	}
	b.ReportAllocs()
	b.ResetTimer()
	for _, parsed := range tenant.ReadFile(path).Documents {
		d := parsed.Document.Canonical()
		if problems := Check(d); problems != nil {
			b.Fatal(problems)
		}
		for range 2 {
			data := must(json.Marshal(d))
			d = new(tenant.Document)
			if err := json.Unmarshal(data, d); err != nil {
				b.Fatal(err)
			}
		}
		// The agent is another process, and has no use of control's cache.
		pairCache().Purge()
		must(Image(d, Inputs{}))
	}
}
