package store

import (
	"bytes"
	"math"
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
		grants = append(grants, wire.Grant{Digest: t.Hash, Tenant: t.Tenant, Tunnel: t.Tunnel, Life: t.Life, Expires: t.Expires})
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

// PresentLife returns the life of a tenant that is live, or else the one that it would have
// if it were created now.
func (tx *Tx) PresentLife(tenant string) (life uint64, live bool, err error) {
	head, err := tx.Head(wire.TenantRef(tenant))
	if err != nil {
		return 0, false, err
	}
	if !head.Live {
		head.Version = math.MaxInt64
	}
	life, err = tx.Life(tenant, head.Version)
	return life, head.Live, err
}
