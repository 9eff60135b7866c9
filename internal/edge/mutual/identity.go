package mutual

import (
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"fmt"
	"iter"
	"math/big"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// family starts the names of the plain fields. As X-Forwarded-* they never pass from a
// client that is no trusted proxy, nor in a trailer.
const family = "X-Forwarded-Client-Cert"

// Claims reports whether an origin could take a field for the edge's word on a
// certificate, or for that of the proxy which the edge replaced.
func Claims(field message.Field) bool {
	return startsLike(field.Name, family) || startsLike(field.Name, "X-Azure-ClientCertificate") ||
		spelt(field.Name, "Client-Cert") || spelt(field.Name, "Client-Cert-Chain")
}

func spelt(name []byte, like string) bool { return len(name) == len(like) && startsLike(name, like) }

// startsLike compares in any letter case, and takes an underscore for a hyphen as CGI does.
func startsLike(name []byte, prefix string) bool {
	if len(name) < len(prefix) {
		return false
	}
	for i := range len(prefix) {
		if name[i]|0x20 != prefix[i]|0x20 && (name[i] != '_' || prefix[i] != '-') {
			return false
		}
	}
	return true
}

// describe returns the fields of RFC 9440 for a chain, and plain ones for its first.
func describe(chain []*x509.Certificate, verified bool) (identity message.Header) {
	add := func(name string, value []byte) {
		if len(value) > 0 {
			identity = append(identity, message.NewField([]byte(name), value))
		}
	}
	leaf := chain[0]
	var issuers, names []byte
	for _, issuer := range chain[1:] {
		issuers = appendCertificate(separate(issuers), issuer)
	}
	for kind, name := range alternativeNames(leaf) {
		names = appendEscaped(append(separate(names), kind...), name, ", ")
	}
	add("Client-Cert", appendCertificate(nil, leaf))
	add("Client-Cert-Chain", issuers)
	add(family+"-Verified", strconv.AppendBool(nil, verified))
	add(family+"-Subject", appendEscaped(nil, distinguishedName(leaf.RawSubject, leaf.Subject), ""))
	add(family+"-Issuer", appendEscaped(nil, distinguishedName(leaf.RawIssuer, leaf.Issuer), ""))
	add(family+"-SAN", names)
	add(family+"-Serial", serialText(leaf.SerialNumber))
	add(family+"-Fingerprint", fmt.Appendf(nil, "%x", sha256.Sum256(leaf.Raw)))
	return identity
}

func separate(list []byte) []byte {
	if len(list) == 0 {
		return list
	}
	return append(list, ", "...)
}

func appendCertificate(out []byte, certificate *x509.Certificate) []byte {
	return append(base64.StdEncoding.AppendEncode(append(out, ':'), certificate.Raw), ':')
}

// distinguishedName keeps the certificate's own order and repeats, which pkix.Name loses.
func distinguishedName(raw []byte, parsed pkix.Name) string {
	var name pkix.RDNSequence
	if _, err := asn1.Unmarshal(raw, &name); err != nil {
		return parsed.String()
	}
	return name.String()
}

// appendEscaped percent-encodes all but printable ASCII, a space at either end, and reserved.
func appendEscaped(out []byte, text, reserved string) []byte {
	for i := range len(text) {
		c := text[i]
		if c < ' ' || c > '~' || c == '%' || c == ' ' && (i == 0 || i == len(text)-1) || strings.IndexByte(reserved, c) >= 0 {
			out = fmt.Appendf(out, "%%%02X", c)
		} else {
			out = append(out, c)
		}
	}
	return out
}

const dnsName = "DNS:"

// alternativeNames yields each with the prefix that names its kind.
func alternativeNames(leaf *x509.Certificate) iter.Seq2[string, string] {
	return func(yield func(kind, name string) bool) {
		_ = each(yield, dnsName, leaf.DNSNames) && each(yield, "email:", leaf.EmailAddresses) &&
			each(yield, "URI:", leaf.URIs) && each(yield, "IP:", leaf.IPAddresses)
	}
}

func each[T any](yield func(kind, name string) bool, kind string, names []T) bool {
	for _, name := range names {
		if !yield(kind, fmt.Sprint(name)) {
			return false
		}
	}
	return true
}

// serialText writes whole bytes, as OpenSSL and nginx do.
func serialText(serial *big.Int) []byte {
	return fmt.Appendf(nil, "%0*x", 2*len(serial.Bytes()), serial)
}
