package tenant

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
)

const (
	markerPrefix    = "redacted:sha256:"
	pemBegin        = "-----BEGIN "
	privateKeyLabel = "PRIVATE KEY-"
)

const notStored = "this redacted secret is not one that is stored under this name; give the secret itself"

// IsRedacted reports whether key is a marker that Redacted left.
func IsRedacted(key string) bool {
	return strings.HasPrefix(key, markerPrefix) || strings.HasPrefix(key, shortMarkerPrefix)
}

func marker(key string) string {
	if key == "" || IsRedacted(key) {
		return key
	}
	sum := sha256.Sum256([]byte(key))
	return markerPrefix + hex.EncodeToString(sum[:16])
}

// Redacted returns a copy in which each private key and each secret is a marker
// that identifies it.
func (d *Document) Redacted() *Document {
	c := d.withPairs(func(at keyPlace, pair KeyPair) KeyPair {
		pair = separateKey(at, pair)
		pair.Key = marker(pair.Key)
		return pair
	})
	c.SigningKeys = mapped(d.SigningKeys, func(_ int, key SigningKey) SigningKey {
		key.Secret = marker(key.Secret)
		return key
	})
	c.redactNamedSecrets()
	return c
}

// RestoreSecrets replaces each marker in d by the key of stored that it stands
// for, wherever in stored that key is. Stored may be nil.
func (d *Document) RestoreSecrets(stored *Document) []Problem {
	var keys map[string]string
	var problems []Problem
	*d = *d.withPairs(func(at keyPlace, pair KeyPair) KeyPair {
		if !IsRedacted(pair.Key) {
			return pair
		}
		if keys == nil {
			keys = stored.keysByMarker()
		}
		if key, ok := keys[pair.Key]; ok {
			pair.Key = key
		} else if len(problems) < MaxProblems {
			problems = append(problems, Problem{at(), "this redacted key is not one that is stored under this name; give the private key itself"})
		}
		return pair
	})
	var secrets map[string]string
	d.SigningKeys = mapped(d.SigningKeys, func(i int, key SigningKey) SigningKey {
		if !IsRedacted(key.Secret) {
			return key
		}
		if secrets == nil {
			secrets = stored.secretsByMarker()
		}
		if secret, ok := secrets[key.Secret]; ok {
			key.Secret = secret
		} else if len(problems) < MaxProblems {
			problems = append(problems, Problem{IndexPath("signing_keys", i) + ".secret", notStored})
		}
		return key
	})
	return d.restoreNamedSecrets(stored, problems)
}

func (d *Document) secretsByMarker() map[string]string {
	secrets := map[string]string{}
	if d != nil {
		for _, key := range d.SigningKeys {
			secrets[marker(key.Secret)] = key.Secret
		}
	}
	return secrets
}

func (d *Document) keysByMarker() map[string]string {
	keys := map[string]string{}
	if d == nil {
		return keys
	}
	d.withPairs(func(at keyPlace, pair KeyPair) KeyPair {
		if key := separateKey(at, pair).Key; !IsRedacted(key) {
			keys[marker(key)] = key
		}
		return pair
	})
	return keys
}

// keyPlace returns the path of a pair's key.
type keyPlace func() string

// withPairs returns a copy with what change makes of each key pair, empty ones
// included. The copy has its own Domains, and no private key in an origin's CA.
func (d *Document) withPairs(change func(keyPlace, KeyPair) KeyPair) *Document {
	c := *d
	c.Domains = mapped(d.Domains, func(i int, domain Domain) Domain {
		own := change(func() string { return IndexPath("domains", i) + ".key" }, KeyPair{domain.Cert, domain.Key})
		domain.Cert, domain.Key = own.Cert, own.Key
		domain.Certificates = mapped(domain.Certificates, func(j int, pair KeyPair) KeyPair {
			return change(func() string { return IndexPath(IndexPath("domains", i)+".certificates", j) + ".key" }, pair)
		})
		return domain
	})
	origins := func(parent string, list []Origin) []Origin {
		return mapped(list, func(i int, origin Origin) Origin {
			at := func() string { return IndexPath(KeyPath(parent, "origins"), i) + ".client_key" }
			client := change(at, KeyPair{origin.ClientCert, origin.ClientKey})
			origin.ClientCert, origin.ClientKey = client.Cert, client.Key
			origin.CA, _ = cutKeys(origin.CA)
			return origin
		})
	}
	c.Origins = origins("", d.Origins)
	c.OriginGroups = maps.Clone(d.OriginGroups)
	for _, name := range slices.Sorted(maps.Keys(d.OriginGroups)) {
		group := d.OriginGroups[name]
		group.Origins = origins(KeyPath("origin_groups", name), group.Origins)
		c.OriginGroups[name] = group
	}
	return &c
}

func separateKey(_ keyPlace, pair KeyPair) KeyPair { return pair.Separated() }

// Separated returns the pair with no private key in Cert. One that was there
// becomes Key, unless Key is set.
func (p KeyPair) Separated() KeyPair {
	cert, keys := cutKeys(p.Cert)
	if p.Key == "" {
		p.Key = keys
	}
	p.Cert = cert
	return p
}

// cutKeys splits PEM text into its private keys and the rest. It goes by the
// BEGIN lines alone, since a PEM decoder would pass over a damaged key and so
// leave it in the public part.
func cutKeys(text string) (public, keys string) {
	if !strings.Contains(text, privateKeyLabel) {
		return text, ""
	}
	var rest, secret strings.Builder
	for text != "" {
		end := len(text)
		if next := strings.Index(text[1:], pemBegin); next >= 0 {
			end = next + 1
		}
		if strings.Contains(text[:end], privateKeyLabel) {
			secret.WriteString(text[:end])
		} else {
			rest.WriteString(text[:end])
		}
		text = text[end:]
	}
	if rest.Len() == 0 {
		// An empty field would count as not set, and hide the mistake.
		rest.WriteString("(key removed)")
	}
	return rest.String(), secret.String()
}
