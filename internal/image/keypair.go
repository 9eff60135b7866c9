package image

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	"github.com/bulkhead/bulkhead/internal/image/fb"
)

// Certificate builds the Go object for a key pair. Its Leaf is set.
func Certificate(pair *fb.KeyPair) (tls.Certificate, error) {
	chain, err := x509.ParseCertificates(pair.ChainBytes())
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("certificate chain: %w", err)
	}
	if len(chain) == 0 {
		return tls.Certificate{}, errors.New("the certificate chain is empty")
	}
	key, err := x509.ParsePKCS8PrivateKey(pair.KeyBytes())
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("private key: %w", err)
	}
	certificate := tls.Certificate{PrivateKey: key, Leaf: chain[0]}
	for _, link := range chain {
		certificate.Certificate = append(certificate.Certificate, link.Raw)
	}
	return certificate, nil
}
