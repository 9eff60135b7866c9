package control

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/bulkhead/bulkhead/internal/control/store"
)

const (
	operatorToken = "operator"

	// Where the operator's token came from.
	originOption = "option"
	originFile   = "file"
)

type tokenState struct{ operatorHash []byte }

// IsOperator reports whether token is the operator's.
func (s *Service) IsOperator(token string) bool {
	return subtle.ConstantTimeCompare(hashToken(token), s.tokens.operatorHash) == 1
}

func hashToken(token string) []byte {
	sum := sha256.Sum256([]byte(token))
	return sum[:]
}

// loadToken settles which token is the operator's. Whoever starts control owns
// its data folder, so a start may replace the token and nobody is locked out.
func (s *Service) loadToken(ctx context.Context, given, path string) error {
	return s.store.Write(ctx, func(tx *store.Tx) error {
		stored, err := tx.Token(operatorToken)
		if err != nil {
			return err
		}
		token, err := chooseToken(stored, strings.TrimSpace(given), path)
		if err != nil {
			return err
		}
		s.tokens.operatorHash = token.Hash
		same := bytes.Equal(token.Hash, stored.Hash)
		if same && token.Origin == stored.Origin {
			return nil
		}
		if !same && stored.Hash != nil {
			s.logger.Warn("the operator's token was replaced; the earlier one no longer works")
		}
		return tx.SetToken(operatorToken, token)
	})
}

// chooseToken leaves the file at path either absent or holding the chosen token.
func chooseToken(stored store.Token, given, path string) (store.Token, error) {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return store.Token{}, fmt.Errorf("reading the operator's token: %w", err)
	}
	inFile := strings.TrimSpace(string(text))
	switch {
	case given != "":
		token := store.Token{Hash: hashToken(given), Origin: originOption}
		if inFile != "" && inFile != given {
			return token, os.Remove(path)
		}
		return token, nil
	case inFile != "":
		return store.Token{Hash: hashToken(inFile), Origin: originFile}, nil
	case stored.Origin == originOption:
		return stored, nil
	}
	fresh := rand.Text()
	return store.Token{Hash: hashToken(fresh), Origin: originFile}, store.WriteFile(path, []byte(fresh+"\n"), 0o600)
}
