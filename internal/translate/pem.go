package translate

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

const (
	minRSABits = 2048
	maxRSABits = 8192
	// maxKeySize is just above the DER of the largest RSA key. A larger one is
	// refused before any arithmetic is done on it.
	maxKeySize = 5000
)

// keyError is a fault of a pair's key, not of its certificate.
type keyError string

func (e keyError) Error() string { return string(e) }

// decodePEM returns every block of text. It fails where pem.Decode would pass
// over a damaged one, which could drop an issuer from a chain unnoticed.
func decodePEM(text string) ([]*pem.Block, error) {
	if len(text) > tenant.MaxPEMSize {
		return nil, fmt.Errorf("the PEM text is over %s; keep only the blocks that are needed", tenant.Size(tenant.MaxPEMSize))
	}
	var blocks []*pem.Block
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	if len(blocks) != strings.Count(text, "-----BEGIN ") || len(blocks) != strings.Count(text, "-----END ") {
		return nil, errors.New("a PEM block is damaged or cut short; copy it again, with BEGIN and END each at the start of a line of its own (in YAML, write | before the text)")
	}
	return blocks, nil
}

// parseCertificates returns at least one certificate.
func parseCertificates(text string) ([]*x509.Certificate, error) {
	blocks, err := decodePEM(text)
	if err != nil {
		return nil, err
	}
	var certificates []*x509.Certificate
	for _, block := range blocks {
		if block.Type != "CERTIFICATE" {
			continue
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("certificate %d cannot be read (%s); export or issue it again", len(certificates)+1, tenant.Quote(err.Error()))
		}
		certificates = append(certificates, certificate)
	}
	switch {
	case len(certificates) > 0:
		return certificates, nil
	case strings.Contains(text, "CERTIFICATE REQUEST"):
		return nil, errors.New("this is a signing request, not a certificate; use the certificate that the CA sent back")
	case strings.Contains(text, "BEGIN PKCS7"):
		return nil, errors.New("this is a PKCS#7 bundle; convert it with: openssl pkcs7 -print_certs -in FILE")
	}
	return nil, errors.New("there is no BEGIN CERTIFICATE block here; give a PEM certificate, and check that it has not changed places with the key")
}

// parseKey returns the public half of the one private key in text, and that key
// as PKCS#8. Its errors are keyErrors.
func parseKey(text string) (crypto.PublicKey, []byte, error) {
	block, err := keyBlock(text)
	if err != nil {
		return nil, nil, keyError(err.Error())
	}
	// Tools disagree on labels, so the content decides which format this is.
	der := block.Bytes
	key, err := x509.ParsePKCS8PrivateKey(der)
	if err != nil {
		if key, err = x509.ParseECPrivateKey(der); err != nil {
			key, err = x509.ParsePKCS1PrivateKey(der)
		}
		if err == nil {
			der, err = x509.MarshalPKCS8PrivateKey(key)
		}
	}
	if err != nil {
		return nil, nil, keyError("the key is damaged or of an unsupported kind; " + usableKeys)
	}
	public, err := publicHalf(key)
	return public, der, err
}

const usableKeys = "use an ECDSA (P-256, P-384 or P-521), Ed25519 or RSA (2048 to 8192 bits) key"

func keyBlock(text string) (*pem.Block, error) {
	if text == "" {
		return nil, errors.New("the certificate has no key; give the private key beside it, or in the same PEM text")
	}
	blocks, err := decodePEM(text)
	if err != nil {
		return nil, err
	}
	blocks = slices.DeleteFunc(blocks, func(block *pem.Block) bool { return !strings.HasSuffix(block.Type, "PRIVATE KEY") })
	switch {
	case len(blocks) == 0:
		return nil, errors.New("there is no private key here; give the PEM key that the certificate was issued for")
	case len(blocks) > 1:
		return nil, errors.New(`there are several private keys here; give each its own entry under "certificates"`)
	case blocks[0].Type == "ENCRYPTED PRIVATE KEY" || strings.Contains(blocks[0].Headers["Proc-Type"], "ENCRYPTED"):
		return nil, errors.New("the key is encrypted; remove its passphrase with: openssl pkey -in FILE -out plain.key")
	case blocks[0].Type == "OPENSSH PRIVATE KEY":
		return nil, errors.New("this is an SSH key; give the key that the certificate was issued for")
	case len(blocks[0].Bytes) > maxKeySize:
		return nil, errors.New("the key is too large; " + usableKeys)
	}
	return blocks[0], nil
}

// publicHalf refuses keys that TLS cannot use, or that are weak or too slow.
func publicHalf(key any) (crypto.PublicKey, error) {
	switch key := key.(type) {
	case *rsa.PrivateKey:
		if bits := key.N.BitLen(); bits < minRSABits || bits > maxRSABits {
			return nil, keyError(fmt.Sprintf("the RSA key has %d bits; %s", bits, usableKeys))
		}
		return key.Public(), nil
	case *ecdsa.PrivateKey:
		if key.Curve != elliptic.P224() {
			return key.Public(), nil
		}
	case ed25519.PrivateKey:
		return key.Public(), nil
	}
	return nil, keyError("TLS cannot sign with this kind of key; " + usableKeys)
}
