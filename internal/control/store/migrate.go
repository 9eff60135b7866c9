package store

import (
	"embed"
	"fmt"
	"io/fs"
)

// Migrations run in order of name, and the schema's version is how many have
// run. A released migration is never edited.
//
//go:embed migrations/*.sql
var migrations embed.FS

var migrationFiles, _ = fs.Glob(migrations, "migrations/*.sql") // The pattern is valid.

// migrate brings the schema up to a version.
func (tx *Tx) migrate(target int) error {
	if err := tx.exec(`CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)`); err != nil {
		return err
	}
	version, err := tx.schema()
	if err != nil {
		return err
	}
	if version > target {
		return fmt.Errorf("%s has schema %d, and this release knows only up to %d; run the newer release that wrote it",
			tx.store.name, version, target)
	}
	for ; version < target; version++ {
		if err := tx.runMigration(migrationFiles[version], version+1); err != nil {
			return err
		}
	}
	return nil
}

func (tx *Tx) schema() (version int, err error) {
	_, err = tx.row(`SELECT COALESCE(MAX(version), 0) FROM migrations`, nil, &version)
	return version, err
}

func (tx *Tx) runMigration(file string, version int) error {
	script, err := migrations.ReadFile(file)
	if err != nil {
		return err
	}
	if err := tx.exec(tx.store.engine.adapt(string(script))); err != nil {
		return fmt.Errorf("migrating to schema %d: %w", version, err)
	}
	return tx.exec(`INSERT INTO migrations VALUES ($1)`, version)
}
