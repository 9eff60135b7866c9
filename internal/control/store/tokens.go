package store

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// Token is an API token. The token itself is never stored.
type Token struct {
	wire.Token
	Hash []byte
	// NodeHash is that of the node token which this one trades for, if it does.
	NodeHash []byte
	// Origin records where the token came from.
	Origin string
	// Lineage is that of the tenant which a tunnel's token is for.
	Lineage uint64
}

func (tx *Tx) tokens(where string, args ...any) ([]Token, error) {
	var (
		list             []Token
		t                Token
		created, expires int64
	)
	err := tx.rows(`SELECT name, scope, tenant, created, expires, hash, node_hash, origin, tunnel, lineage FROM tokens WHERE `+where,
		args, []any{&t.Name, &t.Scope, &t.Tenant, &created, &expires, &t.Hash, &t.NodeHash, &t.Origin, &t.Tunnel, &t.Lineage}, func() error {
			t.Created, t.Expires = tokenTime(created), tokenTime(expires)
			list = append(list, t)
			return nil
		})
	return list, err
}

func (tx *Tx) token(where string, key any) (Token, error) {
	list, err := tx.tokens(where, key)
	if len(list) == 0 {
		return Token{}, err
	}
	return list[0], err
}

// Token returns the named token, or the zero Token.
func (tx *Tx) Token(name string) (Token, error) { return tx.token(`name = $1`, name) }

// TokenByHash returns the token with this Hash or NodeHash, or the zero Token.
func (tx *Tx) TokenByHash(hash []byte) (Token, error) {
	return tx.token(`hash = $1 OR node_hash = $1`, hash)
}

// Tokens lists tokens in order of name.
func (tx *Tx) Tokens(after string, limit int) ([]Token, error) {
	return tx.tokens(`name > $1 ORDER BY name LIMIT $2`, after, limit)
}

// SetToken adds a token, or replaces the one with its name.
func (tx *Tx) SetToken(t Token) error {
	return tx.exec(`INSERT INTO tokens (name, scope, tenant, created, expires, hash, node_hash, origin, tunnel, lineage)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) ON CONFLICT (name) DO UPDATE
		SET scope = $2, tenant = $3, created = $4, expires = $5, hash = $6, node_hash = $7, origin = $8, tunnel = $9, lineage = $10`,
		t.Name, string(t.Scope), t.Tenant, tokenMillis(t.Created), tokenMillis(t.Expires), t.Hash, t.NodeHash, t.Origin, t.Tunnel, t.Lineage)
}

// DeleteToken removes a token. It takes a sequence number, so that Moved wakes the
// token's held requests in every process.
func (tx *Tx) DeleteToken(name string) error {
	tx.Stir()
	return tx.exec(`DELETE FROM tokens WHERE name = $1`, name)
}

// A token's zero time is stored as 0.
func tokenMillis(t time.Time) int64 { return max(t.UnixMilli(), 0) }

func tokenTime(millis int64) time.Time {
	if millis == 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis).UTC()
}
