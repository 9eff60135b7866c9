package store

// Token is an API token. The token itself is never stored.
type Token struct {
	Hash []byte
	// Origin records where the token came from.
	Origin string
}

// Token returns the named token, or the zero Token.
func (tx *Tx) Token(name string) (Token, error) {
	var t Token
	_, err := tx.row(`SELECT hash, origin FROM tokens WHERE name = $1`, []any{name}, &t.Hash, &t.Origin)
	return t, err
}

// SetToken adds or replaces the named token.
func (tx *Tx) SetToken(name string, t Token) error {
	return tx.exec(`INSERT INTO tokens VALUES ($1, $2, $3)
		ON CONFLICT (name) DO UPDATE SET hash = excluded.hash, origin = excluded.origin`, name, t.Hash, t.Origin)
}
