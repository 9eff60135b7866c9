package library

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const (
	maxToken   = 16 << 10
	maxNesting = 64
	maxOptions = 64 << 10
	maxLeeway  = 24 * 60 * 60
	// maxTried counts the keys that one token is tried with, since its sender chooses them.
	maxTried = 4
)

// jwtOptions are a script's. A nil list asks for no check.
type jwtOptions struct {
	Issuer, Audience, Algorithms []string
	Leeway                       float64
}

// refusal is why a token is invalid, in a word that action.d.ts lists.
type refusal string

func (r refusal) Error() string { return string(r) }

// verifyJWT takes a token, a key, and options in JSON. It gives the claims in JSON, or a
// refusal. Whether it is an error never depends on the token.
func verifyJWT(h *Host, args []any) (any, error) {
	keys, err := h.keys.get(bytesArg(args, 1))
	if err != nil {
		return nil, fmt.Errorf("jwt.verify: %w", err)
	}
	options, err := parseOptions(arg[string](args, 2))
	if err != nil {
		return nil, fmt.Errorf("jwt.verify: %w", err)
	}
	token := arg[string](args, 0)
	if reason := options.check(token, keys); reason != "" {
		return string(reason), nil
	}
	return wellFormed(string(partOf(token, 1))), nil
}

// partOf returns the text of a token's header, which is part 0, or of its claims.
func partOf(token string, n int) []byte {
	parts := strings.SplitN(token, ".", 3)
	if n >= len(parts) {
		return nil
	}
	text, _ := base64.RawURLEncoding.DecodeString(parts[n])
	return bytes.TrimSpace(text)
}

// isShallowObject reports whether text is one JSON object and no more, within maxNesting.
// Parsers recurse, and do so before the signature is checked.
func isShallowObject(text []byte) bool {
	depth, quoted := 0, false
	for i := 0; i < len(text) && depth <= maxNesting; i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{', c == '[':
			depth++
		case c == '}', c == ']':
			depth--
		}
	}
	return depth == 0 && bytes.HasPrefix(text, []byte("{")) && json.Valid(text)
}

func parseOptions(text string) (o jwtOptions, err error) {
	if len(text) > maxOptions || json.Unmarshal([]byte(text), &o) != nil {
		return o, fmt.Errorf("issuer, audience and algorithms must be strings or lists of them, under %d KiB in all, and leeway a number", maxOptions>>10)
	}
	for _, list := range [][]string{o.Issuer, o.Audience, o.Algorithms} {
		if list != nil && (len(list) == 0 || slices.Contains(list, "")) {
			return o, errors.New("issuer, audience and algorithms must not be empty; leave one out to skip its check")
		}
	}
	for _, name := range o.Algorithms {
		if name == "none" || jwt.GetSigningMethod(name) == nil {
			return o, fmt.Errorf("there is no algorithm %.20q; use HS, RS, PS or ES with 256, 384 or 512, or EdDSA", name)
		}
	}
	if o.Leeway < 0 || o.Leeway > maxLeeway {
		return o, fmt.Errorf("leeway must be from 0 to %d seconds", maxLeeway)
	}
	return o, nil
}

func (o *jwtOptions) check(token string, keys []key) refusal {
	if token == "" {
		return "missing"
	}
	// Go's base64 skips line breaks, which would give one token many spellings.
	if len(token) > maxToken || strings.ContainsAny(token, "\r\n") || !isShallowObject(partOf(token, 0)) || !isShallowObject(partOf(token, 1)) {
		return "malformed"
	}
	// Without WithJSONNumber, an exp of 0 would count as none.
	parsed, err := jwt.Parse(token, func(t *jwt.Token) (any, error) { return o.choose(t, keys) },
		jwt.WithStrictDecoding(), jwt.WithJSONNumber(), jwt.WithAudience(o.Audience...),
		jwt.WithLeeway(time.Duration(o.Leeway*float64(time.Second))))
	if err != nil {
		return refusalOf(err)
	}
	if issuer, _ := parsed.Claims.GetIssuer(); o.Issuer != nil && !slices.Contains(o.Issuer, issuer) {
		return "issuer"
	}
	return ""
}

// choose returns the keys that may have signed a token.
func (o *jwtOptions) choose(token *jwt.Token, keys []key) (any, error) {
	if _, ok := token.Header["crit"]; ok {
		return nil, refusal("malformed")
	}
	algorithm := token.Method.Alg()
	id, _ := token.Header["kid"].(string)
	var chosen jwt.VerificationKeySet
	reason := refusal("key")
	for _, k := range keys {
		if id != "" && k.id != "" && k.id != id {
			continue
		}
		reason = "algorithm"
		if slices.Contains(k.algorithms, algorithm) && (o.Algorithms == nil || slices.Contains(o.Algorithms, algorithm)) {
			chosen.Keys = append(chosen.Keys, k.value)
		}
	}
	switch {
	case len(chosen.Keys) == 0:
		return nil, reason
	case len(chosen.Keys) > maxTried:
		return nil, refusal("key")
	}
	return chosen, nil
}

func refusalOf(err error) (reason refusal) {
	switch {
	case errors.As(err, &reason):
		return reason
	case errors.Is(err, jwt.ErrTokenUnverifiable):
		return "algorithm"
	case errors.Is(err, jwt.ErrTokenSignatureInvalid):
		return "signature"
	case errors.Is(err, jwt.ErrTokenExpired):
		return "expired"
	case errors.Is(err, jwt.ErrTokenNotValidYet):
		return "early"
	case errors.Is(err, jwt.ErrTokenInvalidAudience), errors.Is(err, jwt.ErrTokenRequiredClaimMissing):
		return "audience"
	}
	return "malformed"
}
