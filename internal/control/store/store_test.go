package store

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openIn(t *testing.T, folder string) (*Store, error) {
	s, err := Open(t.Context(), filepath.Join(folder, "control.db"), filepath.Join(folder, "secret.key"))
	if err == nil {
		t.Cleanup(func() { _ = s.Close() })
	}
	return s, err
}

var shop = wire.Ref{Kind: wire.KindTenant, Name: "shop"}

func appendVersion(t *testing.T, s *Store, body []byte) (head Head, err error) {
	err = s.Write(t.Context(), func(tx *Tx) error {
		if head, err = tx.Head(shop); err != nil {
			return err
		}
		head, err = tx.Append(Revision{Ref: shop, Previous: head, Body: body, Time: time.Now()})
		return err
	})
	return head, err
}

func TestEveryVersionSurvivesARestartEncrypted(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "data #1? 100%")
	check(t, os.Mkdir(folder, 0o700))
	s, err := openIn(t, folder)
	check(t, err)
	bodies := [][]byte{[]byte("first private text"), nil, []byte("second private text")}
	var heads []Head
	for _, body := range bodies {
		head, err := appendVersion(t, s, body)
		check(t, err)
		heads = append(heads, head)
	}

	files, err := os.ReadDir(folder)
	check(t, err)
	for _, file := range files {
		info, err := file.Info()
		check(t, err)
		text, err := os.ReadFile(filepath.Join(folder, file.Name()))
		check(t, err)
		if info.Mode().Perm() != 0o600 || bytes.Contains(text, []byte("private text")) {
			t.Errorf("%s is readable by others (%v), or holds a body in the clear", file.Name(), info.Mode())
		}
	}

	check(t, s.Close())
	again, err := openIn(t, folder)
	check(t, err)
	if again.Log() != s.Log() {
		t.Errorf("the log's ID went from %s to %s", s.Log(), again.Log())
	}
	check(t, again.Read(t.Context(), func(tx *Tx) error {
		for i, head := range heads {
			body, err := tx.Body(shop, head.VersionID)
			if err != nil || head.Version != uint64(i+1) || !bytes.Equal(body, bodies[i]) {
				t.Errorf("version %d is %q (%v), want %d and %q", head.Version, body, err, i+1, bodies[i])
			}
		}
		return nil
	}))
}

func TestOpenSaysWhatIsWrong(t *testing.T) {
	write := func(name, text string) func(*Store, string) error {
		return func(s *Store, folder string) error {
			return errors.Join(s.Close(), os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
		}
	}
	for want, spoil := range map[string]func(*Store, string) error{
		"secret.key is missing":        func(_ *Store, folder string) error { return os.Remove(filepath.Join(folder, "secret.key")) },
		"secret.key is not the key":    write("secret.key", strings.Repeat("ab", keyBytes)+"\r\n"),
		"secret.key is not a key file": write("secret.key", "hunter2"),
		"control.db is damaged":        write("control.db", strings.Repeat("junk", 2000)),
		"has schema 99": func(s *Store, _ string) error {
			_, err := s.engine.(*sqliteEngine).writer.Exec(`INSERT INTO migrations VALUES (99)`)
			return err
		},
	} {
		folder := t.TempDir()
		s, err := openIn(t, folder)
		check(t, err)
		check(t, spoil(s, folder))
		// A failed start must leave the cause as it was.
		for range 2 {
			if _, err := openIn(t, folder); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
				t.Errorf("got %v, want one line with %q", err, want)
			}
		}
	}
}

func TestFullDiskLosesNothing(t *testing.T) {
	s, err := openIn(t, t.TempDir())
	check(t, err)
	_, err = appendVersion(t, s, []byte("small"))
	check(t, err)

	_, err = s.engine.(*sqliteEngine).writer.Exec(`PRAGMA max_page_count = 1`)
	check(t, err)
	large := make([]byte, 1<<20)
	if _, err := appendVersion(t, s, large); !errors.Is(err, ErrFull) {
		t.Fatalf("got %v, want ErrFull", err)
	}

	_, err = s.engine.(*sqliteEngine).writer.Exec(`PRAGMA max_page_count = 100000`)
	check(t, err)
	if head, err := appendVersion(t, s, large); err != nil || head.Version != 2 {
		t.Fatalf("with room again: version %d, %v", head.Version, err)
	}
}
