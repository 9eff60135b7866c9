// Package signed signs URLs, and checks them.
//
// A signature is the HMAC-SHA256, in lower-case hex, of five lines: the host, the path,
// the query without the signing parameters, the expiry and the key's id. Path and query
// are as they are sent, so nothing that an origin gets of a URL can differ from what was
// signed. No line can hold a line break, so no two URLs have the same five.
package signed

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/bulkhead/bulkhead/internal/image/fb"
)

// The default names of the signing parameters.
const (
	Expires   = "expires"
	KeyID     = "keyId"
	Signature = "signature"
)

// The signing parameters, as indices.
const (
	expires = iota
	keyID
	signature
	parameters
)

// Names are those of the expiry, the key's id and the signature.
type Names [parameters]string

// Key is a signing key.
type Key struct{ ID, Secret []byte }

// Policy is a route's or a rule's settings, loaded. It does not change.
type Policy struct {
	names                       Names
	inQuery, inHeader, inCookie bool
	// The keys stay in the image, since every route may have them all.
	tenant   *fb.Tenant
	settings fb.Signing
}

// NewPolicy returns nil for no settings. It keeps tenant.
func NewPolicy(tenant *fb.Tenant, s *fb.Signing) (*Policy, error) {
	if s == nil {
		return nil, nil
	}
	if tenant.SigningKeysLength() == 0 {
		return nil, errors.New("the tenant has no signing key")
	}
	return &Policy{
		names:   Names{string(s.ExpiresName()), string(s.KeyIdName()), string(s.SignatureName())},
		inQuery: s.InQuery(), inHeader: s.InHeader(), inCookie: s.InCookie(), tenant: tenant, settings: *s,
	}, nil
}

// Names returns the names of the signing parameters.
func (p *Policy) Names() Names { return p.names }

// InQuery reports whether the signing parameters may come in the query.
func (p *Policy) InQuery() bool { return p.inQuery }

// Keys yields the keys that count. The first is the one that signs.
func (p *Policy) Keys(yield func(Key) bool) {
	var key fb.SigningKey
	chosen := p.settings.KeysLength()
	for i := range cmp.Or(chosen, p.tenant.SigningKeysLength()) {
		if chosen > 0 {
			i = int(p.settings.Keys(i))
		}
		if p.tenant.SigningKeys(&key, i); !yield(Key{key.Id(), key.SecretBytes()}) {
			return
		}
	}
}

// Key returns the key with this id, if it counts.
func (p *Policy) Key(id []byte) (Key, bool) {
	for key := range p.Keys {
		if string(key.ID) == string(id) {
			return key, true
		}
	}
	return Key{}, false
}

// sign returns the signature of a target that has no signing parameters.
func (k Key) sign(host, path, query, expiry []byte) (text [2 * sha256.Size]byte) {
	mac, newline := hmac.New(sha256.New, k.Secret), []byte{'\n'}
	for _, line := range [...][]byte{host, path, query, expiry} {
		mac.Write(line)
		mac.Write(newline)
	}
	mac.Write(k.ID)
	hex.Encode(text[:], mac.Sum(nil))
	return text
}

// NameRule says what ValidName accepts.
const NameRule = "1 to 64 letters, digits, dots, underscores and hyphens"

// ValidName reports whether text can be a key's id or a parameter's name. Such text
// needs no escapes in a query, a header or a cookie.
func ValidName(text string) bool {
	return text != "" && len(text) <= 64 && strings.Trim(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-") == ""
}

// CheckSecret says what is wrong with a secret, and never quotes it.
func CheckSecret(secret string) error {
	const least, most = 16, 4096
	if len(secret) < least || len(secret) > most {
		return fmt.Errorf("the secret has %d bytes, and needs %d to %d; `openssl rand -hex 32` makes one", len(secret), least, most)
	}
	return nil
}
