package image

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"math/big"
	"sort"

	"github.com/bulkhead/bulkhead/internal/image/fb"
)

// CipherSuites are those of TLS 1.2 that the edge has: the ones that HTTP/2 allows.
var CipherSuites = []uint16{
	tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
	tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,
	tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256, tls.TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256,
}

// Revocation stands for a revoked certificate.
type Revocation [16]byte

// NewRevocation returns that of a certificate, given its issuer's name as DER.
func NewRevocation(issuer []byte, serial *big.Int) Revocation {
	sum := sha256.Sum256(serial.Append(bytes.Clone(issuer), 16))
	return Revocation(sum[:])
}

// Revoked reports whether a check lists a revocation.
func Revoked(check *fb.ClientCheck, r Revocation) bool {
	list := check.RevokedBytes()
	_, found := sort.Find(len(list)/len(r), func(i int) int { return bytes.Compare(r[:], list[i*len(r):][:len(r)]) })
	return found
}
