package library_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"math/big"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/bulkhead/bulkhead/internal/sandbox/library"
)

type object = map[string]any

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var (
	b64url = base64.RawURLEncoding.EncodeToString
	rsaKey = sync.OnceValue(func() *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, 2048)) })
)

func ecKey(curve elliptic.Curve) crypto.Signer { return must(ecdsa.GenerateKey(curve, rand.Reader)) }
func edKey(seed byte) crypto.Signer            { return ed25519.NewKeyFromSeed(append(make([]byte, 31), seed)) }
func derOf(key crypto.Signer) []byte           { return must(x509.MarshalPKIXPublicKey(key.Public())) }
func jsonOf(value any) string                  { return string(must(json.Marshal(value))) }

func pemOf(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func certificateOf(key crypto.Signer) string {
	return pemOf("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, key.Public(), key)))
}

func jwkOf(key crypto.Signer, id string) object {
	switch public := key.Public().(type) {
	case *rsa.PublicKey:
		return object{"kty": "RSA", "kid": id, "n": b64url(public.N.Bytes()), "e": "AQAB"}
	case *ecdsa.PublicKey:
		point := must(public.Bytes())[1:]
		return object{"kty": "EC", "kid": id, "crv": public.Params().Name, "x": b64url(point[:len(point)/2]), "y": b64url(point[len(point)/2:])}
	default:
		return object{"kty": "OKP", "kid": id, "crv": "Ed25519", "x": b64url(public.(ed25519.PublicKey))}
	}
}

func with(o object, name string, value any) object {
	o[name] = value
	return o
}

// sign takes a string for a secret, and after the claims the header's names and values.
func sign(algorithm string, key any, claims object, header ...string) string {
	token := jwt.NewWithClaims(jwt.GetSigningMethod(algorithm), jwt.MapClaims(claims))
	for i := 0; i < len(header); i += 2 {
		token.Header[header[i]] = header[i+1]
	}
	if secret, ok := key.(string); ok {
		key = []byte(secret)
	}
	return must(token.SignedString(key))
}

// verify returns the claims, the reason or the error. It asks twice, to try the cache of keys.
func verify(token, key, options string) string {
	host, native := new(library.Host), library.Natives()["verifyJWT"]
	raw := []byte(key)
	_, _ = native(host, []any{token, raw, options})
	clear(raw)
	answer, err := native(host, []any{token, key, options})
	if err != nil {
		return err.Error()
	}
	return answer.(string)
}

// formsOf returns the ways in which users have a public key.
func formsOf(key crypto.Signer) map[string]string {
	plain, encode := pemOf("PUBLIC KEY", derOf(key)), base64.StdEncoding.EncodeToString
	forms := map[string]string{
		"PEM": plain, "BOM and CRLF": "\uFEFF" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"indented": strings.ReplaceAll("\n"+plain, "\n", "\n    "), "escaped": strings.ReplaceAll(plain, "\n", `\n`),
		"UTF-16":        "\xff\xfe" + strings.Join(strings.Split(plain, ""), "\x00") + "\x00",
		"second of two": pemOf("PUBLIC KEY", derOf(edKey(9))) + plain, "chain": certificateOf(key) + certificateOf(edKey(9)),
		"DER": string(derOf(key)), "base64 of DER": encode(derOf(key)), "base64 of PEM": encode([]byte(plain)),
		"JWK": jsonOf(jwkOf(key, "a")), "set": jsonOf(object{"keys": []any{object{"kty": "new"}, 7, jwkOf(key, "a")}}),
	}
	if public, ok := key.Public().(*rsa.PublicKey); ok {
		forms["PKCS 1"] = pemOf("RSA PUBLIC KEY", x509.MarshalPKCS1PublicKey(public))
	}
	return forms
}

func TestJWTTakesAPublicKeyInAnyFormAndNeverForASecret(t *testing.T) {
	t.Parallel()
	claims := object{"sub": "a"}
	for algorithms, key := range map[string]crypto.Signer{
		"RS256 RS384 RS512 PS256 PS384 PS512": rsaKey(), "EdDSA": edKey(1),
		"ES256": ecKey(elliptic.P256()), "ES384": ecKey(elliptic.P384()), "ES512": ecKey(elliptic.P521()),
	} {
		forms := formsOf(key)
		for algorithm := range strings.FieldsSeq(algorithms) {
			token := sign(algorithm, key, claims)
			for form, text := range forms {
				if got := verify(token, text, "{}"); got != jsonOf(claims) {
					t.Errorf("%s with %s: %s", algorithm, form, got)
				}
			}
		}
		for form, text := range forms {
			if got := verify(sign("HS256", text, claims), text, "{}"); got != "algorithm" {
				t.Errorf("the %s of a key for %s, as a secret: %s", form, algorithms, got)
			}
		}
	}
}

func TestJWTChecksTokens(t *testing.T) {
	t.Parallel()
	const secret, valid = "{a secret", "{"
	now := time.Now().Unix()
	hs := func(claims object) string { return sign("HS256", secret, claims) }
	set := func(keys ...object) string { return jsonOf(object{"keys": keys}) }
	a, b, none := edKey(1), edKey(2), object{}
	signed := func(payload string) string {
		text := b64url([]byte(`{"alg":"HS256"}`)) + "." + b64url([]byte(payload))
		return text + "." + b64url(must(jwt.SigningMethodHS256.Sign(text, []byte(secret))))
	}
	for i, c := range []struct{ token, key, options, want string }{
		{sign("HS512", secret, none), secret, `{}`, valid},
		{hs(none), jsonOf(object{"kty": "oct", "k": b64url([]byte(secret))}), `{}`, valid},
		{"", secret, `{}`, "missing"},
		{"Bearer " + hs(none), secret, `{}`, "malformed"},
		{hs(none) + "\n", secret, `{}`, "malformed"},
		{hs(object{"a": strings.Repeat("a", 16<<10)}), secret, `{}`, "malformed"},
		{sign("HS256", secret, none, "crit", "b64"), secret, `{}`, "malformed"},
		{signed("null"), secret, `{}`, "malformed"},
		{signed("{} {"), secret, `{}`, "malformed"},
		{signed("{}{}"), secret, `{}`, "malformed"},
		{signed(`{"a":` + strings.Repeat("[", 64) + strings.Repeat("]", 64) + "}"), secret, `{}`, "malformed"},
		{signed(`{"a":` + strings.Repeat("[", 63) + `"\"[["` + strings.Repeat("]", 63) + "}"), secret, `{}`, valid},
		{signed(" {}\n"), secret, `{}`, valid},
		{hs(object{"exp": "never"}), secret, `{}`, "malformed"},
		{sign("none", jwt.UnsafeAllowNoneSignatureType, none), secret, `{}`, "algorithm"},
		{sign("HS256", secret, none, "alg", "HS1"), secret, `{}`, "algorithm"},
		{hs(none), secret, `{"algorithms": ["HS512"]}`, "algorithm"},
		{sign("PS256", rsaKey(), none), jsonOf(with(jwkOf(rsaKey(), ""), "alg", "RS256")), `{}`, "algorithm"},
		{hs(object{"exp": 1}), "another", `{}`, "signature"},
		{sign("EdDSA", b, none), certificateOf(a) + certificateOf(b), `{}`, "signature"},
		{hs(object{"exp": now + 3600, "nbf": now - 3600}), secret, `{}`, valid},
		{hs(object{"exp": now - 3600}), secret, `{"leeway": 60}`, "expired"},
		{hs(object{"exp": 0}), secret, `{}`, "expired"},
		{hs(object{"nbf": now + 3600}), secret, `{}`, "early"},
		{hs(object{"exp": now - 3600, "nbf": now + 3600}), secret, `{"leeway": 7200}`, valid},
		{hs(object{"iss": "b", "aud": []string{"c", "d"}}), secret, `{"issuer": ["a", "b"], "audience": ["d", "e"]}`, valid},
		{hs(object{"iss": "b"}), secret, `{"issuer": ["a"]}`, "issuer"},
		{hs(none), secret, `{"issuer": ["a"]}`, "issuer"},
		{hs(object{"aud": "b"}), secret, `{"audience": ["a"]}`, "audience"},
		{hs(none), secret, `{"audience": ["a"]}`, "audience"},
		{sign("EdDSA", b, none, "kid", "b"), set(jwkOf(a, "a"), jwkOf(b, "b")), `{}`, valid},
		{sign("EdDSA", b, none), set(jwkOf(a, "a"), jwkOf(b, "b")), `{}`, valid},
		{sign("EdDSA", b, none, "kid", "a"), set(jwkOf(a, "a"), jwkOf(b, "b")), `{}`, "signature"},
		{sign("EdDSA", b, none, "kid", "b"), set(jwkOf(a, "a"), with(jwkOf(b, "b"), "use", "enc")), `{}`, "key"},
		{sign("EdDSA", a, none), set(jwkOf(a, "1"), jwkOf(b, "2"), jwkOf(b, "3"), jwkOf(b, "4"), jwkOf(b, "5")), `{}`, "key"},
	} {
		if got := verify(c.token, c.key, c.options); !strings.HasPrefix(got, c.want) {
			t.Errorf("case %d, %.80s: got %s, want %s", i, c.token, got, c.want)
		}
	}
}

func TestJWTRefusesKeysThatAreUnusable(t *testing.T) {
	t.Parallel()
	public, set := pemOf("PUBLIC KEY", derOf(edKey(1))), jsonOf(object{"keys": []any{jwkOf(edKey(1), "a")}})
	modulus := func(bits uint) string {
		return jsonOf(object{"kty": "RSA", "e": "AQAB", "n": b64url(new(big.Int).Lsh(big.NewInt(1), bits-1).Bytes())})
	}
	for key, want := range map[string]string{
		"": "empty", " \n": "empty", strings.Repeat("k", 257<<10): "over 256 KiB",
		public[:50]: "damaged", pemOf("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(edKey(1)))): "not a public key",
		set[:len(set)-1]: "neither a JWK", jsonOf(set): "neither a JWK", `{"error": 404}`: "neither a JWK", `{"keys": []}`: "neither a JWK",
		`{"kty": "oct", "k": ""}`: "not a public key", `{"keys": [{"kty": "EC", "kid": "a", "crv": "P-256"}]}`: `kid "a"`,
		modulus(1024): "this has 1024", modulus(8193): "this has 8193",
		jsonOf(with(jwkOf(edKey(1), ""), "alg", "HS256")):              "must be one of EdDSA",
		jsonOf(with(jwkOf(edKey(1), ""), "key_ops", []string{"sign"})): "not for verifying",
		"https://login.example.com/jwks.json":                          "cannot fetch", "ssh-ed25519 AAAA": "SSH",
	} {
		if got := verify("", key, "{}"); !strings.HasPrefix(got, "jwt.verify: ") || !strings.Contains(got, want) {
			t.Errorf("the key %.60q: got %s, want %s", key, got, want)
		}
	}
}

func TestJWTInScripts(t *testing.T) {
	key := edKey(1)
	newScripts(t).expect(strings.NewReplacer(
		"HS", fmt.Sprintf("%q", sign("HS256", "key", object{"sub": "ü", "iss": "a", "aud": "b"})),
		"ED", fmt.Sprintf("%q", sign("EdDSA", key, object{"n": 1})), "PUBLIC", jsonOf(jwkOf(key, "a")),
	).Replace(`
		jwt.verify(HS, "key", {issuer: "a", audience: ["b"], leeway: 1.5}).sub ⇒ ü
		jwt.verify(HS, new TextEncoder().encode("key").buffer).iss ⇒ a
		[jwt.verify(ED, PUBLIC).n, jwt.verify(ED, {keys: [PUBLIC]}, {algorithms: ["EdDSA"]}).n] ⇒ 1,1
		x = [], [undefined, {}, "a.b.c", "\ud800", ED].every((token) => jwt.verify(token, "key", {onInvalid: (why) => x.push(why)}) === null) && x ⇒ missing,missing,malformed,malformed,algorithm
		jwt.verify(undefined, secrets.get("none")) ⇒ throws TypeError: jwt.verify: the key must be
		jwt.verify(HS, ["key"]) ⇒ throws TypeError: jwt.verify: the key must be
		jwt.verify(HS, {keys: "key"}) ⇒ throws TypeError: jwt.verify: the key is neither
		jwt.verify(HS, "key", {aud: "c"}) ⇒ throws TypeError: jwt.verify has no option aud
		jwt.verify(HS, "key", {issuer: kv.get("none")}) ⇒ throws TypeError: jwt.verify: the option issuer is undefined
		jwt.verify(HS, "key", {issuer: [undefined]}) ⇒ throws TypeError: jwt.verify: issuer, audience and algorithms must not be empty
		jwt.verify(HS, "key", {audience: []}) ⇒ throws TypeError: jwt.verify: issuer, audience and algorithms must not be empty
		jwt.verify(HS, "key", {audience: /b/}) ⇒ throws TypeError: jwt.verify: issuer, audience and algorithms must be strings
		jwt.verify(HS, "key", {algorithms: ["none"]}) ⇒ throws TypeError: jwt.verify: there is no algorithm "none"
		jwt.verify(HS, "key", {leeway: 1e6}) ⇒ throws TypeError: jwt.verify: leeway must be`))
}
