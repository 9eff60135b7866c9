package store

import (
	"bytes"
	"math/rand/v2"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const onShelf = `scope = 'tunnel' AND hash >= $1 AND hash <= $2`

func shelfBounds(number uint8) (first, last []byte) {
	return []byte{number}, append([]byte{number}, bytes.Repeat([]byte{0xff}, 31)...)
}

// Stamps has that of each wire.Shelf.
type Stamps [wire.Shelves]int64

// Stamps returns the present ones.
func (tx *Tx) Stamps() (*Stamps, error) {
	var (
		stamps Stamps
		number uint8
		stamp  int64
	)
	return &stamps, tx.rows(`SELECT number, stamp FROM shelves`, nil, []any{&number, &stamp}, func() error {
		stamps[number] = stamp
		return nil
	})
}

// Grants lists those of a shelf.
func (tx *Tx) Grants(shelf uint8) (grants []wire.Grant, err error) {
	first, last := shelfBounds(shelf)
	tokens, err := tx.tokens(onShelf, first, last)
	for _, t := range tokens {
		grant := wire.Grant{Digest: t.Hash, Tenant: t.Tenant, Tunnel: t.Tunnel, Lineage: t.Lineage, Expires: t.Expires, Name: t.Name}
		if grant.Outlived, err = tx.Outlived(t); err != nil {
			break
		}
		grants = append(grants, grant)
	}
	return grants, err
}

// Restamp follows a change to a shelf's tokens, and wakes the nodes. A stamp is random, so
// that a database which went back in time never gives an old one a new meaning.
func (tx *Tx) Restamp(shelf uint8) error {
	tx.Stir()
	first, last := shelfBounds(shelf)
	occupied, err := tx.row(`SELECT 1 FROM tokens WHERE `+onShelf+` LIMIT 1`, []any{first, last}, new(int))
	switch {
	case err != nil:
		return err
	case !occupied:
		return tx.exec(`DELETE FROM shelves WHERE number = $1`, int(shelf))
	}
	// Every reader of JSON holds such a number exactly.
	return tx.exec(`INSERT INTO shelves VALUES ($1, $2) ON CONFLICT (number) DO UPDATE SET stamp = $2`, int(shelf), 1+rand.Int64N(1<<53-1))
}

// RestampAll follows the loading of a backup, whose tokens join the store's own.
func (tx *Tx) RestampAll() error {
	if err := tx.exec(`DELETE FROM tokens WHERE scope = 'tunnel' AND hash IN (SELECT hash FROM revocations)`); err != nil {
		return err
	}
	for shelf := range wire.Shelves {
		if err := tx.Restamp(uint8(shelf)); err != nil {
			return err
		}
	}
	return nil
}

// TunnelTokens lists a tenant's, in order of name.
func (tx *Tx) TunnelTokens(tenant, after string, limit int) ([]Token, error) {
	return tx.tokens(`scope = 'tunnel' AND tenant = $1 AND name > $2 ORDER BY name LIMIT $3`, tenant, after, limit)
}

// AddRevocation records that a tunnel's token has been revoked.
func (tx *Tx) AddRevocation(hash []byte) error {
	return tx.exec(`INSERT INTO revocations VALUES ($1) ON CONFLICT DO NOTHING`, hash)
}

// Revoked reports whether a tunnel's token has been.
func (tx *Tx) Revoked(hash []byte) (bool, error) {
	return tx.row(`SELECT 1 FROM revocations WHERE hash = $1`, []any{hash}, new(int))
}
