package control

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// operatorToken is the name of the start-up token.
	operatorToken = "startup-operator"

	// Where a token came from.
	originOption = "option"
	originFile   = "file"
	originAPI    = "api"
	originBackup = "backup"
)

// loadToken settles which token is the operator's. Whoever starts control owns
// its store, so a start may replace the token and nobody is locked out.
func (s *Service) loadToken(ctx context.Context, given, path string) error {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("reading the operator's token: %w", err)
	}
	return s.store.Write(ctx, func(tx *store.Tx) error {
		stored, err := tx.Token(operatorToken)
		if err != nil {
			return err
		}
		given, err := s.candidate(tx, given, "BULKHEAD_TOKEN")
		if err != nil {
			return err
		}
		inFile, err := s.candidate(tx, string(text), path)
		if err != nil {
			return err
		}
		token, err := s.chooseToken(stored, given, inFile, path)
		if err != nil {
			return err
		}
		if bytes.Equal(token.Hash, stored.Hash) {
			token.Created = stored.Created
		} else if stored.Hash != nil {
			s.logger.Warn("the operator's token was replaced; the earlier one no longer works")
			if err := removeToken(tx, Actor{}, stored, "replaced at start-up"); err != nil {
				return err
			}
		}
		s.tokens.startup.Store(&token)
		if err := tx.SetToken(token); err != nil || stored.Origin != originBackup || given != "" {
			return err
		}
		return keepForNodes(tx, Actor{}, stored)
	})
}

// candidate returns secret, unless it is some other token already. One that is
// left in the environment for client commands must not become the operator's.
func (s *Service) candidate(tx *store.Tx, secret, source string) (string, error) {
	secret = strings.TrimSpace(secret)
	hash := hashToken(secret)
	token, err := tx.TokenByHash(hash)
	if err != nil || token.Name == "" || token.Name == operatorToken && bytes.Equal(hash, token.Hash) {
		return secret, err
	}
	if token.Origin == originBackup && bytes.Equal(hash, token.Hash) {
		return secret, removeToken(tx, Actor{}, token, "it is the start-up token again")
	}
	s.logger.Warn("a token that control has issued does not become the start-up token", "from", source)
	return "", nil
}

func (s *Service) chooseToken(stored store.Token, given, inFile, path string) (store.Token, error) {
	about := wire.Token{Name: operatorToken, Scope: wire.ScopeOperator, Created: time.Now().UTC()}
	switch {
	case given != "":
		if inFile != "" && inFile != given {
			return storedToken(about, given, originOption), os.Remove(path)
		}
		return storedToken(about, given, originOption), nil
	case s.options.Database != "" && stored.Hash != nil:
		// Other processes share the database, and this one's file may be out of date.
		if !bytes.Equal(hashToken(inFile), stored.Hash) {
			s.logger.Info("the operator's token is the one that the database has; set BULKHEAD_TOKEN to replace it", "not_in", path)
		}
		return stored, nil
	case inFile != "":
		return storedToken(about, inFile, originFile), nil
	case stored.Origin == originOption:
		return stored, nil
	}
	fresh := newSecret()
	return storedToken(about, fresh, originFile), store.WriteFile(path, []byte(fresh+"\n"), 0o600)
}
