package store

import "time"

// MaxSignOuts is how many ended sessions are kept for one token. One more ends all of its sessions.
const MaxSignOuts = 256

// Seal encrypts something that is kept outside the store. Only Unseal, with the same
// purpose and key, can read it.
func (s *Store) Seal(plain []byte, purpose string) []byte {
	return s.aead.Seal(nil, nil, plain, []byte("outside/"+purpose))
}

// Unseal returns what Seal was given.
func (s *Store) Unseal(sealed []byte, purpose string) ([]byte, error) {
	return s.aead.Open(nil, nil, sealed, []byte("outside/"+purpose))
}

// SignedOut reports whether a token's session was ended.
func (tx *Tx) SignedOut(token string, began time.Time) (bool, error) {
	return tx.row(`SELECT 1 FROM sign_outs WHERE token = $1 AND (began = $2 OR sweeping AND began > $2) LIMIT 1`,
		[]any{token, began.UnixNano()}, new(int))
}

// SignOut ends a token's session, and forgets those that began before expired.
func (tx *Tx) SignOut(token string, began, now, expired time.Time) error {
	if err := tx.exec(`DELETE FROM sign_outs WHERE began < $1`, expired.UnixNano()); err != nil {
		return err
	}
	var kept int
	if _, err := tx.row(`SELECT COUNT(*) FROM sign_outs WHERE token = $1`, []any{token}, &kept); err != nil {
		return err
	}
	sweeping := kept >= MaxSignOuts
	if sweeping {
		if err := tx.exec(`DELETE FROM sign_outs WHERE token = $1`, token); err != nil {
			return err
		}
		if now.After(began) {
			began = now
		}
	}
	return tx.exec(`INSERT INTO sign_outs VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, token, began.UnixNano(), sweeping)
}
