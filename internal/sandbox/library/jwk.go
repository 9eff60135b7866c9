package library

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
)

const maxKeys = 100

// jwk is a key of RFC 7517.
type jwk struct {
	Kty, Kid, Use, Alg, Crv string
	N, E, X, Y, K           string
	Operations              []string `json:"key_ops"`
}

// parseJWKs takes a key or a set. It skips a set's keys that cannot verify, unless that is all.
func parseJWKs(text string) (keys []key, err error) {
	var set struct {
		jwk
		Keys []json.RawMessage
	}
	if json.Unmarshal([]byte(text), &set) != nil || set.Kty == "" && len(set.Keys) == 0 {
		return nil, errors.New(`the key is neither a JWK, {"kty": …}, nor a set of them, {"keys": […]}`)
	}
	if set.Kty != "" {
		k, err := set.key()
		return []key{k}, err
	}
	if len(set.Keys) > maxKeys {
		return nil, fmt.Errorf("the set has over %d keys", maxKeys)
	}
	for _, each := range set.Keys {
		var j jwk
		malformed := json.Unmarshal(each, &j) != nil
		k, fault := j.key()
		if err = cmp.Or(err, fault); fault == nil && !malformed {
			keys = append(keys, k)
		}
	}
	if len(keys) == 0 {
		return nil, cmp.Or(err, errors.New("the set has no key that can verify"))
	}
	return keys, nil
}

func (j *jwk) key() (key, error) {
	k, err := keyOf(j.value())
	switch {
	case err != nil:
	case j.Use != "" && j.Use != "sig", j.Operations != nil && !slices.Contains(j.Operations, "verify"):
		err = errors.New("its use or key_ops say that it is not for verifying")
	case j.Alg != "" && !slices.Contains(k.algorithms, j.Alg):
		err = fmt.Errorf("its alg must be one of %s", strings.Join(k.algorithms, ", "))
	case j.Alg != "":
		k.algorithms = []string{j.Alg}
	}
	if err != nil {
		return key{}, fmt.Errorf("the JWK with kid %.50q: %w", j.Kid, err)
	}
	k.id = j.Kid
	return k, nil
}

// value returns what keyOf takes, or nil.
func (j *jwk) value() any {
	switch j.Kty {
	case "oct":
		if secret := member(j.K); len(secret) > 0 {
			return secret
		}
	case "RSA":
		if e := new(big.Int).SetBytes(member(j.E)); e.BitLen() > 1 && e.BitLen() < 32 {
			return &rsa.PublicKey{N: new(big.Int).SetBytes(member(j.N)), E: int(e.Int64())}
		}
	case "EC":
		for _, curve := range []elliptic.Curve{elliptic.P256(), elliptic.P384(), elliptic.P521()} {
			public, err := ecdsa.ParseUncompressedPublicKey(curve, slices.Concat([]byte{4}, member(j.X), member(j.Y)))
			if err == nil && curve.Params().Name == j.Crv {
				return public
			}
		}
	case "OKP":
		if x := member(j.X); j.Crv == "Ed25519" && len(x) == ed25519.PublicKeySize {
			return ed25519.PublicKey(x)
		}
	}
	return nil
}

// member decodes one of a JWK's numbers, or returns nil.
func member(text string) []byte {
	raw, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(text, "="))
	if err != nil {
		return nil
	}
	return raw
}
