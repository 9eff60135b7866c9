package store

import (
	"context"
	"fmt"
	"slices"
)

// Blank reports whether the store has never had a document.
func (tx *Tx) Blank() (bool, error) {
	found, err := tx.row(`SELECT 1 FROM versions LIMIT 1`, nil, new(int))
	return !found, err
}

// Load copies all of a backup into a Blank store, under the store's own key. The store
// keeps its identity and its epochs, so it vouches for no position that nodes had in the
// backup's log. Its own tokens, sign-outs, nodes, incidents and audit entries stay too. It takes no
// orders and no events, since an upgrade must not start again, nor old news be sent.
func (tx *Tx) Load(ctx context.Context, backup *Unpacked) error {
	own := tx.counters
	err := backup.transact(ctx, false, func(from *Tx) error {
		tables, err := from.tables()
		if err != nil {
			return err
		}
		for _, t := range tables {
			if err := tx.loadTable(ctx, from, t); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := tx.loadCounters(); err != nil {
		return err
	}
	// No number goes back, and taking one tells other processes.
	tx.counters.LastSeq = max(tx.counters.LastSeq, own.LastSeq) + 1
	return tx.store.engine.survey(tx)
}

func (tx *Tx) loadTable(ctx context.Context, from *Tx, t table) (err error) {
	onConflict := ""
	switch t.Name {
	case "epochs", "orders", "outbox", "courier", "dns_servers", "dns_texts", "sign_outs":
		return nil
	case "tokens", "nodes", "workforces", "incidents", "drains", "revocations":
		onConflict = ` ON CONFLICT DO NOTHING`
	case "secrets":
		onConflict = ` ON CONFLICT (name) DO UPDATE SET sealed = excluded.sealed WHERE secrets.name <> '` + logSecret + `'`
	case "audit":
		var last uint64
		if _, err = from.row(`SELECT COALESCE(MAX(id), 0) FROM audit`, nil, &last); err == nil {
			err = tx.exec(`UPDATE audit SET id = id + $1 + (SELECT MAX(id) FROM audit)`, last)
		}
	default:
		err = tx.exec(`DELETE FROM "` + t.Name + `"`)
	}
	if err != nil {
		return err
	}
	in, rekey := tx.inserter(t, onConflict), *from.store.key != *tx.store.key
	err = from.eachRow(ctx, t, func(row []any) error {
		if rekey {
			if err := tx.reseal(from, t, row); err != nil {
				return err
			}
		}
		return in.add(row)
	})
	if err != nil {
		return err
	}
	return in.flush()
}

// sealOwners gives, for each table with a column named sealed, the kind and name that
// its value is sealed to.
var sealOwners = map[string]func(column func(string) string) (kind, name string){
	"versions":     func(column func(string) string) (string, string) { return column("kind"), column("name") },
	"secrets":      func(column func(string) string) (string, string) { return "secret", column("name") },
	"certificates": func(column func(string) string) (string, string) { return "certificate", column("host") },
}

// reseal moves a row from another store's key to this one's.
func (tx *Tx) reseal(from *Tx, t table, row []any) error {
	i := slices.Index(t.Columns, "sealed")
	if i < 0 || row[i] == nil {
		return nil
	}
	kind, name := sealOwners[t.Name](func(column string) string { return fmt.Sprint(row[slices.Index(t.Columns, column)]) })
	sealed, _ := row[i].([]byte)
	plain, err := from.unseal(sealed, kind, name)
	row[i] = tx.seal(plain, kind, name)
	return err
}
