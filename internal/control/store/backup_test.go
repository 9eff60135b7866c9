package store

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func backupOf(t *testing.T, s *Store) []byte {
	var file bytes.Buffer
	check(t, s.Backup(t.Context(), &file))
	return file.Bytes()
}

// contentOf returns the rows of the tables that hold documents, with no seals.
func contentOf(t *testing.T, s *Store) (rows []string) {
	tables, err := tablesOf(t.Context(), len(migrationFiles))
	check(t, err)
	check(t, s.Read(t.Context(), func(tx *Tx) error {
		for _, table := range tables {
			if table.Name != "documents" && table.Name != "versions" {
				continue
			}
			check(t, tx.eachRow(t.Context(), table, func(row []any) (err error) {
				if i := slices.Index(table.Columns, "sealed"); i >= 0 && row[i] != nil {
					row[i], err = tx.unseal(row[i].([]byte), "tenant", row[slices.Index(table.Columns, "name")].(string))
				}
				rows = append(rows, fmt.Sprintf("%q", row))
				return err
			}))
		}
		return nil
	}))
	slices.Sort(rows)
	return rows
}

func TestABackupCrossesDatabasesAndKeys(t *testing.T) {
	t.Parallel()
	first := mustOpen(t, "")
	check(t, first.Write(t.Context(), func(tx *Tx) error {
		// Enough for several frames, and for statements of both sizes.
		for i := range 2*rowsPerInsert + 3 {
			r := Revision{Ref: wire.Ref{Kind: wire.KindTenant, Name: fmt.Sprint("private-", i)}, Time: time.Now()}
			if i%5 > 0 {
				r.Body, r.Source = bytes.Repeat([]byte{byte(i)}, 10*i), Source{Path: "caf\xe9\U0010FE41", Digest: make([]byte, i%3)}
			}
			_, err := tx.Append(r)
			check(t, err)
		}
		return nil
	}))
	want, from := contentOf(t, first), first
	for _, to := range []*Store{mustOpen(t, testkit.Postgres(t)), mustOpen(t, "")} {
		file := backupOf(t, from)
		if bytes.Contains(file, []byte("private-")) {
			t.Error("the backup has a name in the clear")
		}
		backup, err := Unpack(t.Context(), bytes.NewReader(file), from.Key(), t.TempDir())
		check(t, err)
		check(t, errors.Join(to.Write(t.Context(), func(tx *Tx) error { return tx.Load(t.Context(), backup) }), backup.Close()))
		if got := contentOf(t, to); !slices.Equal(got, want) {
			t.Fatalf("%s has other rows than the first store", to.name)
		}
		check(t, takeNumber(t, to))
		from = to
	}
}

func TestNoDamageToABackupGoesUnnoticed(t *testing.T) {
	t.Parallel()
	s := mustOpen(t, "")
	_, err := appendVersion(t, s, []byte("{}"))
	check(t, err)
	file := backupOf(t, s)
	check(t, VerifyBackup(bytes.NewReader(file), s.Key()))
	if err := VerifyBackup(bytes.NewReader(file), new(Key)); !errors.Is(err, ErrWrongKey) {
		t.Errorf("with another key: %v", err)
	}
	for i := range file {
		flipped := bytes.Clone(file)
		flipped[i] ^= 0x10
		for how, spoilt := range map[string][]byte{"flipped": flipped, "cut": file[:i], "extended": append(bytes.Clone(file), file[i])} {
			errs := []error{VerifyBackup(bytes.NewReader(spoilt), nil), VerifyBackup(bytes.NewReader(spoilt), s.Key())}
			if i%400 == 0 || i == len(file)-1 {
				_, err := Unpack(t.Context(), bytes.NewReader(spoilt), s.Key(), t.TempDir())
				errs = append(errs, err)
			}
			for _, err := range errs {
				if !errors.Is(err, ErrBadBackup) {
					t.Fatalf("%s at %d: %v", how, i, err)
				}
			}
		}
	}
}

func TestABackupFromANewerReleaseIsRefused(t *testing.T) {
	t.Parallel()
	var file bytes.Buffer
	w := newArchiveWriter(&file, new(Key).aead())
	check(t, errors.Join(w.frame([]byte(`{"schema": 99}`)), w.finish()))
	if _, err := Unpack(t.Context(), &file, new(Key), t.TempDir()); !errors.Is(err, ErrBadBackup) || !strings.Contains(err.Error(), "newer release") {
		t.Errorf("got %v", err)
	}
}

// A migration that fails this needs a line in sealOwners, or another type of column.
func TestBackupsCanCarryEveryColumn(t *testing.T) {
	t.Parallel()
	tables, err := tablesOf(t.Context(), len(migrationFiles))
	check(t, err)
	for _, table := range tables {
		for i, column := range table.Columns {
			if !slices.Contains([]string{"BIGINT", "INTEGER", "BOOLEAN", "TEXT", "BYTEA", "DOUBLE PRECISION"}, table.types[i]) ||
				strings.Contains(column, "sealed") && (column != "sealed" || sealOwners[table.Name] == nil && !table.transient()) {
				t.Errorf("%s.%s, of type %s", table.Name, column, table.types[i])
			}
		}
	}
}

func FuzzBackupValues(f *testing.F) {
	f.Add([]byte{tagText, 2, 'a', tagInteger, 3, tagNull, tagBytes, 0, tagFloat, 1})
	f.Fuzz(func(t *testing.T, frame []byte) {
		_ = VerifyBackup(bytes.NewReader(append([]byte(archiveMagic), frame...)), new(Key))
		for len(frame) > 0 {
			value, rest, ok := cutValue(frame)
			if !ok {
				return
			}
			encoded, err := appendValue(nil, value)
			check(t, err)
			if again, _, _ := cutValue(encoded); frame[0] != tagFloat && !reflect.DeepEqual(again, value) {
				t.Fatalf("%v came back as %v", value, again)
			}
			frame = rest
		}
	})
}
