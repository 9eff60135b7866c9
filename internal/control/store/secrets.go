package store

import (
	"bytes"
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

	selectSecret = `SELECT sealed FROM secrets WHERE name = $1`
	insertSecret = `INSERT INTO secrets VALUES ($1, $2)`
)

// unlock loads the key and the log's ID, and creates them for a new store.
func (s *Store) unlock(tx *Tx, keyFile string) error {
	exists, err := tx.row(selectSecret, []any{logSecret}, &s.sealedLog)
	if err != nil {
		return err
	}
	s.key, err = ReadKey(keyFile)
	if errors.Is(err, os.ErrNotExist) {
		if exists {
			return fmt.Errorf("the key file %s is missing, and %s is encrypted under it; put it back, or name it with --key-file", keyFile, s.name)
		}
		s.key, err = createKey(keyFile)
	}
	if err != nil {
		return err
	}
	if s.aead = s.key.aead(); !exists {
		s.log = newID()
		s.sealedLog = tx.seal([]byte(s.log), "secret", logSecret)
		if err := tx.recordEpoch(s.log, 0); err != nil {
			return err
		}
		return tx.exec(insertSecret, logSecret, s.sealedLog)
	}
	log, err := tx.unseal(bytes.Clone(s.sealedLog), "secret", logSecret)
	if err != nil {
		return fmt.Errorf("%s is %w that %s is encrypted under; put the right one back, or name it with --key-file", keyFile, ErrWrongKey, s.name)
	}
	s.log = string(log)
	return nil
}

// Key is what a key file holds.
type Key [keyBytes]byte

// Key returns the key that the store is encrypted under.
func (s *Store) Key() *Key { return s.key }

func createKey(path string) (*Key, error) {
	key := new(Key)
	_, _ = rand.Read(key[:]) // It never fails.
	return key, WriteFile(path, []byte(key.Text()+"\n"), 0o600)
}

// ReadKey reads a key file.
func ReadKey(path string) (*Key, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the key file: %w", err)
	}
	key, ok := ParseKey(string(text))
	if !ok {
		return nil, fmt.Errorf("%s is not a key file; it must hold %d hexadecimal digits and nothing else", path, 2*keyBytes)
	}
	return key, nil
}

// ParseKey reads what Text returned.
func ParseKey(text string) (*Key, bool) {
	key, err := hex.DecodeString(strings.TrimSpace(text))
	if err != nil || len(key) != keyBytes {
		return nil, false
	}
	return (*Key)(key), true
}

// Text returns the key as its file has it.
func (k *Key) Text() string { return hex.EncodeToString(k[:]) }

func (k *Key) aead() cipher.AEAD {
	// Neither fails for a key of this size.
	block, _ := aes.NewCipher(k[:])
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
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
		return nil, fmt.Errorf("%s is damaged: %s %q %w; restore it from a backup", tx.store.name, kind, name, errSealed)
	}
	return plain, nil
}

// Secret returns a value that SetSecret stored, or nil.
func (tx *Tx) Secret(name string) ([]byte, error) {
	var sealed []byte
	if _, err := tx.row(selectSecret, []any{name}, &sealed); err != nil {
		return nil, err
	}
	return tx.unseal(sealed, "secret", name)
}

// SetSecret stores value, encrypted, under a name that is not yet in use.
func (tx *Tx) SetSecret(name string, value []byte) error {
	return tx.exec(insertSecret, name, tx.seal(value, "secret", name))
}
