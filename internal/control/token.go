package control

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// recheckInterval is the least time between two checks of a held request's token.
const recheckInterval = 100 * time.Millisecond

// The errors of a token that opens nothing.
var (
	ErrUnknownToken = errors.New("the token is not valid here, or was revoked; use control's BULKHEAD_TOKEN, the text of DATA/token, or one from `bulkhead token create`")
	ErrExpiredToken = errors.New("the token has expired; ask the operator for a new one")
)

type tokenState struct {
	// startup is the start-up token as last read, which stands in for a store that cannot be read.
	startup atomic.Pointer[store.Token]
}

func newSecret() string { return wire.TokenPrefix + rand.Text() }

func hashToken(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

// nodeSecret is what an operator's token trades for. It reveals nothing of that
// token, and cannot be worked out from what the store holds.
func nodeSecret(operatorSecret string) string {
	mac := hmac.New(sha256.New, []byte(operatorSecret))
	mac.Write([]byte("bulkhead node token"))
	return wire.TokenPrefix + base32.StdEncoding.EncodeToString(mac.Sum(nil)[:20])
}

// storedToken returns what the store keeps of a token.
func storedToken(about wire.Token, secret, origin string) store.Token {
	token := store.Token{Token: about, Hash: hashToken(secret), Origin: origin}
	if about.Scope == wire.ScopeOperator {
		token.NodeHash = hashToken(nodeSecret(secret))
	}
	return token
}

// Authenticate describes the token that secret is. It asks the store each time, so
// no process outlives a revocation. While the store cannot be read, the start-up
// token alone is known, so that the operator can still look at the node.
func (s *Service) Authenticate(ctx context.Context, secret string) (wire.Token, error) {
	hash := hashToken(secret)
	var token store.Token
	err := s.store.Read(ctx, func(tx *store.Tx) (err error) {
		token, err = tx.TokenByHash(hash)
		return err
	})
	startup := s.tokens.startup.Load()
	wasStartup := startup != nil && hmac.Equal(hash, startup.Hash)
	switch {
	case err != nil && wasStartup:
		return startup.Token, nil
	case err != nil:
		return wire.Token{}, err
	case token.Name == "":
		if wasStartup {
			s.tokens.startup.CompareAndSwap(startup, nil)
		}
		return wire.Token{}, ErrUnknownToken
	case expired(token.Token):
		return wire.Token{}, ErrExpiredToken
	case token.Name == operatorToken:
		s.tokens.startup.Store(&token)
	}
	if !bytes.Equal(hash, token.Hash) {
		return asNode(token.Token), nil
	}
	return token.Token, nil
}

func expired(token wire.Token) bool {
	return !token.Expires.IsZero() && !time.Now().Before(token.Expires)
}

func asNode(operator wire.Token) wire.Token {
	operator.Name, operator.Scope = operator.Name+"/node", wire.ScopeNode
	return operator
}

// TokenEnded reports whether an error of Authenticate is the token's fault, and not the store's.
func TokenEnded(err error) bool {
	return errors.Is(err, ErrUnknownToken) || errors.Is(err, ErrExpiredToken)
}

// AwaitTokenEnd returns once a token is revoked or has expired, or ctx ends.
func (s *Service) AwaitTokenEnd(ctx context.Context, secret string) {
	for pace.Sleep(ctx, recheckInterval) {
		moved := s.store.Moved()
		token, err := s.Authenticate(ctx, secret)
		if TokenEnded(err) {
			return
		}
		var expiry <-chan time.Time
		if !token.Expires.IsZero() {
			expiry = time.After(time.Until(token.Expires))
		}
		select {
		case <-moved:
		case <-expiry:
		case <-ctx.Done():
			return
		}
	}
}

// NodeToken trades an operator's token for one of node scope. The answer is always
// the same, and works exactly as long as the operator's token does.
func (s *Service) NodeToken(ctx context.Context, operatorSecret string) (wire.NewToken, error) {
	secret := nodeSecret(operatorSecret)
	token, err := s.Authenticate(ctx, secret)
	if !errors.Is(err, ErrUnknownToken) {
		return wire.NewToken{Token: token, Secret: secret}, err
	}
	// An earlier release stored the operator's token, and no start has been given it since.
	err = s.store.Write(ctx, func(tx *store.Tx) error {
		stored, err := tx.TokenByHash(hashToken(operatorSecret))
		if err != nil {
			return err
		}
		if stored.Scope != wire.ScopeOperator || stored.NodeHash != nil {
			return ErrUnknownToken
		}
		token, stored.NodeHash = asNode(stored.Token), hashToken(secret)
		return tx.SetToken(stored)
	})
	return wire.NewToken{Token: token, Secret: secret}, err
}
