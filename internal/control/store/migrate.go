package store

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
)

// Migrations run in order of name, and the schema's version is how many have
// run. A released migration is never edited.
//
//go:embed migrations/*.sql
var migrations embed.FS

func (s *Store) migrate(ctx context.Context) error {
	files, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return err
	}
	return s.transact(ctx, s.writer, func(tx *Tx) error {
		if err := tx.exec(`CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)`); err != nil {
			return err
		}
		var version int
		if _, err := tx.row(`SELECT COALESCE(MAX(version), 0) FROM migrations`, nil, &version); err != nil {
			return err
		}
		if version > len(files) {
			return fmt.Errorf("%s has schema %d, and this release knows only up to %d; run the newer release that wrote it",
				s.path, version, len(files))
		}
		for ; version < len(files); version++ {
			if err := tx.runMigration(files[version], version+1); err != nil {
				return err
			}
		}
		return nil
	})
}

func (tx *Tx) runMigration(file string, version int) error {
	script, err := migrations.ReadFile(file)
	if err != nil {
		return err
	}
	if err := tx.exec(string(script)); err != nil {
		return fmt.Errorf("migrating to schema %d: %w", version, err)
	}
	return tx.exec(`INSERT INTO migrations VALUES ($1)`, version)
}
