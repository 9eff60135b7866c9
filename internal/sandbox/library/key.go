package library

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
)

const (
	maxKeyText = 256 << 10
	minRSABits = 2048
	maxRSABits = 8192
	cachedKeys = 16
)

// key verifies tokens of its algorithms, which follow from its kind, and of no others.
type key struct {
	id         string
	value      any
	algorithms []string
}

// keyCache holds keys by their text.
type keyCache map[string][]key

func (c *keyCache) get(raw []byte) ([]key, error) {
	if len(raw) > maxKeyText {
		return nil, fmt.Errorf("the key is over %d KiB", maxKeyText>>10)
	}
	if keys, ok := (*c)[string(raw)]; ok {
		return keys, nil
	}
	keys, err := parseKeys(bytes.Clone(raw))
	if err != nil {
		return nil, err
	}
	if *c == nil || len(*c) == cachedKeys {
		*c = keyCache{}
	}
	(*c)[string(raw)] = keys
	return keys, nil
}

// parseKeys keeps raw. It takes it for a secret only if it is not, even in a damaged form, what
// the public may know: anyone could sign with that. Its errors never quote a key.
func parseKeys(raw []byte) ([]key, error) {
	// With the zeros gone, a file that was saved as UTF-16 is recognised too.
	text := strings.ReplaceAll(string(raw), "\x00", "")
	for _, mark := range []string{"\uFEFF", "\xff\xfe", "\xfe\xff"} {
		text = strings.TrimPrefix(text, mark)
	}
	switch text = strings.TrimSpace(text); {
	case text == "":
		return nil, errors.New("the key is empty")
	case strings.Contains(text, `"kty`), strings.HasPrefix(text, "{") && json.Valid([]byte(text)):
		return parseJWKs(text)
	case strings.Contains(text, "--BEGIN"), strings.Contains(text, "-- BEGIN"):
		return parsePEM(text)
	case strings.HasPrefix(text, "https://"), strings.HasPrefix(text, "http://"):
		return nil, errors.New("the key is a URL, and scripts cannot fetch; put the key set itself in kv")
	case strings.HasPrefix(text, "ssh-"), strings.HasPrefix(text, "ecdsa-sha2-"):
		return nil, errors.New("the key is in SSH's format; give it as PEM or a JWK")
	}
	decoded, _ := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
	if block, _ := pem.Decode(decoded); block != nil {
		return parsePEM(string(decoded))
	}
	for _, der := range [][]byte{raw, decoded} {
		if public := parseDER(der); public != nil {
			k, err := keyOf(public)
			return []key{k}, err
		}
	}
	k, err := keyOf(raw)
	return []key{k}, err
}

// parsePEM takes any number of keys, but only the first certificate of a chain: the others
// are its issuers'. Lines may be indented, or end in a written-out \n.
func parsePEM(text string) (keys []key, err error) {
	var rest []byte
	for line := range strings.Lines(strings.ReplaceAll(text, `\n`, "\n")) {
		rest = append(append(rest, strings.TrimSpace(line)...), '\n')
	}
	for block, rest := pem.Decode(rest); block != nil; block, rest = pem.Decode(rest) {
		k, err := keyOf(parseDER(block.Bytes))
		if err != nil {
			return nil, fmt.Errorf("the PEM block %.30q: %w", block.Type, err)
		}
		if keys = append(keys, k); block.Type == "CERTIFICATE" {
			break
		}
	}
	if len(keys) == 0 {
		return nil, errors.New("the key's PEM is damaged; it needs a BEGIN line, lines of base64, and an END line")
	}
	return keys, nil
}

// parseDER returns a public key, or nil.
func parseDER(der []byte) any {
	if public, err := x509.ParsePKIXPublicKey(der); err == nil {
		return public
	}
	if public, err := x509.ParsePKCS1PublicKey(der); err == nil {
		return public
	}
	if certificate, err := x509.ParseCertificate(der); err == nil {
		return certificate.PublicKey
	}
	return nil
}

func keyOf(value any) (key, error) {
	var algorithms string
	switch value := value.(type) {
	case []byte:
		algorithms = "HS256 HS384 HS512"
	case *rsa.PublicKey:
		if bits := value.N.BitLen(); bits < minRSABits || bits > maxRSABits {
			return key{}, fmt.Errorf("an RSA key must have %d to %d bits, and this has %d", minRSABits, maxRSABits, bits)
		}
		algorithms = "RS256 RS384 RS512 PS256 PS384 PS512"
	case *ecdsa.PublicKey:
		algorithms = map[int]string{256: "ES256", 384: "ES384", 521: "ES512"}[value.Params().BitSize]
	case ed25519.PublicKey:
		algorithms = "EdDSA"
	}
	if algorithms == "" {
		return key{}, errors.New("it is not a public key or certificate for RSA, P-256, P-384, P-521 or Ed25519")
	}
	return key{value: value, algorithms: strings.Fields(algorithms)}, nil
}
