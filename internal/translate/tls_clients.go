package translate

import (
	"bytes"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// Limits of one policy. docs/tls.md lists them.
const (
	maxClientCAs = 256
	// maxNamesakes bounds the CAs of one name, each of which may cost a signature check.
	maxNamesakes   = 8
	maxClientNames = 10_000
	maxClientName  = 2048
)

// clientCheck returns a check, and text that no other check has.
func (t *tlsTranslation) clientCheck(path string, written *tenant.ClientCertificates) (*fb.ClientCheckT, string) {
	check := &fb.ClientCheckT{Names: t.clientNames(path+".names", written.Names)}
	switch strings.ToLower(written.Mode) {
	case "", "required", "require":
		check.Needed, check.Enforced = true, true
	case "optional":
		check.Enforced = true
	case "required_unverified":
		check.Needed = true
	case "passthrough":
	default:
		t.fail(path+".mode", "%s is not a mode; use required, optional, required_unverified or passthrough", tenant.Quote(written.Mode))
	}
	trusted := new(trust)
	switch {
	case written.CA != "":
		trusted = t.trust(path, written)
	case check.Enforced:
		t.fail(path, `there is no CA to verify clients' certificates with; add "ca", or set "mode" to required_unverified or passthrough`)
	case written.CRL != "" || len(written.Names) > 0:
		t.fail(path, `"names" and "crl" apply only to certificates that are verified; add "ca", or remove them`)
	}
	check.Ca, check.Revoked = trusted.anchors, trusted.revoked
	return check, fmt.Sprintf("%t %t %x %q", check.Needed, check.Enforced, trusted.digest, check.Names)
}

func (t *tlsTranslation) clientNames(path string, written []string) []string {
	if written != nil && len(written) == 0 {
		t.fail(path, `the list of names is empty; add one, or remove "names" to allow any`)
	}
	if len(written) > maxClientNames {
		t.fail(path, "there are %d names, and a policy may have %d; give these clients a CA of their own instead", len(written), maxClientNames)
		return nil
	}
	for i, name := range written {
		if name == "" || len(name) > maxClientName {
			t.fail(tenant.IndexPath(path, i), "a name has 1 to %d bytes; correct or remove this one", maxClientName)
		} else if strings.Contains(strings.TrimPrefix(name, "*."), "*") {
			t.fail(tenant.IndexPath(path, i), "a star stands only for the first label of a DNS name; write it as in *.example.com, or give the whole name")
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(written)))
}

// trust is a bundle of CAs and their revocations, as the image holds them.
type trust struct {
	anchors, revoked []byte
	digest           [sha256.Size]byte
}

// trust reports what is wrong with the same text only once.
func (t *tlsTranslation) trust(path string, written *tenant.ClientCertificates) *trust {
	key := [2]string{written.CA, written.CRL}
	if known := t.trusts[key]; known != nil {
		return known
	}
	made := new(trust)
	t.trusts[key] = made
	authorities, err := parseClientCAs(written.CA)
	if err != nil {
		t.fail(path+".ca", "%v", err)
		return made
	}
	revoked, err := parseRevocations(written.CRL, authorities)
	if err != nil {
		t.fail(path+".crl", "%v", err)
	}
	for _, authority := range unrevoked(authorities, revoked) {
		made.anchors = append(made.anchors, authority.Raw...)
	}
	for _, r := range revoked {
		made.revoked = append(made.revoked, r[:]...)
	}
	made.digest = sha256.Sum256(fmt.Appendf(nil, "%d %s%s", len(made.anchors), made.anchors, made.revoked))
	return made
}

// parseClientCAs returns certificates in an order that does not depend on the text's.
func parseClientCAs(text string) ([]*x509.Certificate, error) {
	if strings.Contains(text, "PRIVATE KEY") {
		return nil, errors.New("there is a private key among the CAs; remove it, since the edge needs only their certificates")
	}
	authorities, err := parseCertificates(text)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(authorities, func(a, b *x509.Certificate) int { return bytes.Compare(a.Raw, b.Raw) })
	if authorities = slices.CompactFunc(authorities, (*x509.Certificate).Equal); len(authorities) > maxClientCAs {
		return nil, fmt.Errorf("there are %d CAs, and a policy may have %d; keep those that issue clients' certificates", len(authorities), maxClientCAs)
	}
	namesakes := map[string]int{}
	for _, authority := range authorities {
		name := tenant.Quote(authority.Subject.String())
		if key, ok := authority.PublicKey.(*rsa.PublicKey); ok && (key.N.BitLen() < minRSABits || key.N.BitLen() > maxRSABits) {
			return nil, fmt.Errorf("the RSA key of %s has %d bits; use a CA with %d to %d", name, key.N.BitLen(), minRSABits, maxRSABits)
		}
		if namesakes[string(authority.RawSubject)]++; namesakes[string(authority.RawSubject)] > maxNamesakes {
			return nil, fmt.Errorf("over %d CAs are named %s; remove those that are no longer used", maxNamesakes, name)
		}
	}
	return authorities, nil
}

func compareRevocations(a, b image.Revocation) int { return bytes.Compare(a[:], b[:]) }

// parseRevocations returns, sorted, what the CRLs in text revoke. Their dates do not count.
//
//nolint:staticcheck // Only the deprecated parser reads version 1, which openssl writes by default.
func parseRevocations(text string, authorities []*x509.Certificate) (revoked []image.Revocation, err error) {
	if text == "" {
		return nil, nil
	}
	blocks, err := decodePEM(text)
	if err != nil {
		return nil, err
	}
	if len(blocks) == 0 || len(blocks) > maxClientCAs {
		return nil, fmt.Errorf("there are %d CRLs; give 1 to %d, as PEM", len(blocks), maxClientCAs)
	}
	byName := map[string][]*x509.Certificate{}
	for _, authority := range authorities {
		var name pkix.RDNSequence
		_, _ = asn1.Unmarshal(authority.RawSubject, &name) // at worst, no CRL finds it
		byName[name.String()] = append(byName[name.String()], authority)
	}
	for i, block := range blocks {
		list, err := x509.ParseDERCRL(block.Bytes)
		if err != nil || block.Type != "X509 CRL" {
			return nil, fmt.Errorf("block %d is not a CRL; keep only those that begin with BEGIN X509 CRL", i+1)
		}
		name := list.TBSCertList.Issuer.String()
		at := slices.IndexFunc(byName[name], func(ca *x509.Certificate) bool { return ca.CheckCRLSignature(list) == nil })
		if at < 0 {
			return nil, fmt.Errorf(`the CRL of %s is signed by none of the CAs; add its issuer's certificate to "ca"`, tenant.Quote(name))
		}
		for _, entry := range list.TBSCertList.RevokedCertificates {
			revoked = append(revoked, image.NewRevocation(byName[name][at].RawSubject, entry.SerialNumber))
		}
	}
	slices.SortFunc(revoked, compareRevocations)
	return slices.Compact(revoked), nil
}

// unrevoked leaves out the CAs that are revoked, and those below them: a chain ends at
// the first CA of the bundle, so a revocation further up would go unseen.
func unrevoked(authorities []*x509.Certificate, revoked []image.Revocation) []*x509.Certificate {
	fallen := map[string]bool{}
	kept := slices.DeleteFunc(slices.Clone(authorities), func(ca *x509.Certificate) bool {
		_, found := slices.BinarySearchFunc(revoked, image.NewRevocation(ca.RawIssuer, ca.SerialNumber), compareRevocations)
		fallen[string(ca.RawSubject)] = fallen[string(ca.RawSubject)] || found
		return found
	})
	for before := 0; before != len(kept); {
		before = len(kept)
		kept = slices.DeleteFunc(kept, func(ca *x509.Certificate) bool {
			below := fallen[string(ca.RawIssuer)] && !bytes.Equal(ca.RawIssuer, ca.RawSubject)
			fallen[string(ca.RawSubject)] = fallen[string(ca.RawSubject)] || below
			return below
		})
	}
	return kept
}
