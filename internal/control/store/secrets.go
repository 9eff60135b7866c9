package store

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"strings"
)

const (
	keyBytes = 32
	// logSecret holds the log's ID. Being sealed, it also proves the key right.
	logSecret = "log"
)

// unlock loads the key and the log's ID, and creates them for a new store.
func (s *Store) unlock(ctx context.Context, keyFile string) error {
	return s.Write(ctx, func(tx *Tx) error {
		exists, err := tx.row(`SELECT 1 FROM secrets WHERE name = $1`, []any{logSecret}, new(int))
		if err != nil {
			return err
		}
		s.aead, err = readKey(keyFile)
		if errors.Is(err, os.ErrNotExist) {
			if exists {
				return fmt.Errorf("the key file %s is missing, and %s is encrypted under it; put it back, or name it with --key-file", keyFile, s.path)
			}
			s.aead, err = createKey(keyFile)
		}
		if err != nil {
			return err
		}
		if !exists {
			s.log = strings.ToLower(rand.Text())
			if err := tx.recordEpoch(s.log, 0); err != nil {
				return err
			}
			return tx.SetSecret(logSecret, []byte(s.log))
		}
		log, err := tx.Secret(logSecret)
		if errors.Is(err, errSealed) {
			return fmt.Errorf("%s is not the key that %s is encrypted under; put the right one back, or name it with --key-file", keyFile, s.path)
		}
		s.log = string(log)
		return err
	})
}

func createKey(path string) (cipher.AEAD, error) {
	key := make([]byte, keyBytes)
	_, _ = rand.Read(key) // It never fails.
	if err := WriteFile(path, []byte(hex.EncodeToString(key)+"\n"), 0o600); err != nil {
		return nil, err
	}
	return newAEAD(key)
}

func readKey(path string) (cipher.AEAD, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the key file: %w", err)
	}
	key, err := hex.DecodeString(strings.TrimSpace(string(text)))
	if err != nil || len(key) != keyBytes {
		return nil, fmt.Errorf("%s is not a key file; it must hold %d hexadecimal digits and nothing else", path, 2*keyBytes)
	}
	return newAEAD(key)
}

func newAEAD(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

var errSealed = errors.New("cannot be decrypted")

// seal binds the ciphertext to its owner, so that it is useless in another row.
func (tx *Tx) seal(plain []byte, kind, name string) []byte {
	return tx.store.aead.Seal(nil, nil, plain, []byte(kind+"/"+name))
}

// unseal overwrites sealed. It returns nil for nil, which is a deletion's body.
func (tx *Tx) unseal(sealed []byte, kind, name string) ([]byte, error) {
	if sealed == nil {
		return nil, nil
	}
	plain, err := tx.store.aead.Open(sealed[:0], nil, sealed, []byte(kind+"/"+name))
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %s %q %w; restore it from a copy", tx.store.path, kind, name, errSealed)
	}
	return plain, nil
}

// Secret returns a value that SetSecret stored, or nil.
func (tx *Tx) Secret(name string) ([]byte, error) {
	var sealed []byte
	if _, err := tx.row(`SELECT sealed FROM secrets WHERE name = $1`, []any{name}, &sealed); err != nil {
		return nil, err
	}
	return tx.unseal(sealed, "secret", name)
}

// SetSecret stores value, encrypted, under a name that is not yet in use.
func (tx *Tx) SetSecret(name string, value []byte) error {
	return tx.exec(`INSERT INTO secrets VALUES ($1, $2)`, name, tx.seal(value, "secret", name))
}
