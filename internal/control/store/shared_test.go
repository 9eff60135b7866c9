package store

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// opener returns a function that opens one store, as often as it is called.
func opener(t *testing.T, url string) func() *Store {
	folder := t.TempDir()
	return func() *Store {
		s, err := Open(t.Context(), cmp.Or(url, filepath.Join(folder, "control.db")), filepath.Join(folder, "secret.key"))
		if err != nil {
			t.Error(err)
			return nil
		}
		t.Cleanup(func() { _ = s.Close() })
		return s
	}
}

func mustOpen(t *testing.T, url string) *Store {
	s := opener(t, url)()
	if s == nil {
		t.FailNow()
	}
	return s
}

// takeNumber is the smallest write that moves the store.
func takeNumber(t *testing.T, s *Store) error {
	return s.Write(t.Context(), func(tx *Tx) error {
		tx.Stir()
		return nil
	})
}

func TestWritersTakeTurnsAndReadersSeeOneMoment(t *testing.T) {
	t.Parallel()
	testkit.Databases(t, func(t *testing.T, url string) {
		open := opener(t, url)
		stores := make([]*Store, 3)
		var group sync.WaitGroup
		for i := range stores {
			if group.Go(func() { stores[i] = open() }); url == "" {
				group.Wait() // Only a server is for several controls that start at once.
			}
		}
		if group.Wait(); t.Failed() {
			return
		}
		check(t, stores[0].Read(t.Context(), func(tx *Tx) error {
			for _, s := range stores {
				group.Go(func() {
					for range 10 {
						if _, err := appendVersion(t, s, []byte("{}")); err != nil {
							t.Error(err)
						}
					}
				})
			}
			group.Wait()
			head, err := tx.Head(shop)
			if head.Version != 0 {
				t.Errorf("a snapshot saw version %d, which came later", head.Version)
			}
			return err
		}))
		if head, err := appendVersion(t, stores[0], nil); err != nil || head.Version != 31 {
			t.Errorf("got version %d (%v), want 31", head.Version, err)
		}
	})
}

func TestBothDatabasesTakeTheSameValues(t *testing.T) {
	t.Parallel()
	testkit.Databases(t, func(t *testing.T, url string) {
		names := []string{"B", "a-b", "a.a", "a0", "aa", "b"}
		const odd = "nul\x00 latin\xe9 private\U0010FE41"
		check(t, mustOpen(t, url).Write(t.Context(), func(tx *Tx) error {
			for _, name := range slices.Backward(names) {
				_, err := tx.Append(Revision{Ref: wire.Ref{Kind: wire.KindTenant, Name: name}, Body: []byte(name), Source: Source{Path: odd}, Time: time.Now()})
				check(t, err)
			}
			var (
				got     []string
				ref     wire.Ref
				source  string
				version uint64
				live    bool
				digest  []byte
			)
			// Each row runs a statement while the others are still to come.
			check(t, tx.rows(`SELECT kind, name, source, version, live, source_digest FROM documents WHERE version < $1 AND name <> $2 ORDER BY name`,
				[]any{uint64(math.MaxUint64), odd}, []any{&ref.Kind, &ref.Name, &source, &version, &live, &digest}, func() error {
					head, err := tx.Head(ref)
					if head.Source.Path != odd || source != odd || version != 1 || !live || digest != nil {
						t.Errorf("%v: read %+v, and %q %d %v %v", ref, head, source, version, live, digest)
					}
					got = append(got, ref.Name)
					return err
				}))
			if !slices.Equal(got, names) {
				t.Errorf("got the order %q, want %q", got, names)
			}
			return nil
		}))
	})
}

func FuzzEscape(f *testing.F) {
	f.Add("plain é \uFFFD")
	f.Add("\x00\xff\xf4\x8f\U0010FE00\U0010FFFF")
	f.Fuzz(func(t *testing.T, text string) {
		escaped := escape(text)
		if !utf8.ValidString(escaped) || strings.Contains(escaped, "\x00") || unescape(escaped) != text {
			t.Errorf("%q became %q, and then %q", text, escaped, unescape(escaped))
		}
	})
}

func TestAStoreThatIsPutBackVouchesForNoLaterPosition(t *testing.T) {
	t.Parallel()
	testkit.Databases(t, func(t *testing.T, url string) {
		open := opener(t, url)
		a, b := open(), open()
		type position struct {
			epoch string
			seq   uint64
		}
		var positions []position
		for _, s := range []*Store{a, b, a, a, b, a} {
			check(t, takeNumber(t, s))
			check(t, s.Read(t.Context(), func(tx *Tx) error {
				epoch, err := tx.Epoch()
				positions = append(positions, position{epoch, tx.Counters().LastSeq})
				return err
			}))
		}
		run(t, a, `UPDATE counters SET last_seq = 3; DELETE FROM epochs WHERE first_seq > 3`)
		for _, s := range []*Store{a, b, a, b} {
			check(t, takeNumber(t, s))
		}
		check(t, a.Read(t.Context(), func(tx *Tx) error {
			for _, p := range positions {
				if vouched, err := tx.Vouches(p.epoch, p.seq); err != nil || vouched != (p.seq <= 3) {
					t.Errorf("position %d: vouched is %v (%v)", p.seq, vouched, err)
				}
			}
			return nil
		}))
	})
}

// run changes the database behind the store's back.
func run(t *testing.T, s *Store, statements string) {
	t.Helper()
	check(t, s.transact(t.Context(), true, func(tx *Tx) error { return tx.exec(statements) }))
}

func wantUnavailable(t *testing.T, err error, want string) {
	t.Helper()
	if !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %v, want ErrUnavailable in one line with %q", err, want)
	}
}

func TestAChangeUnderARunningControlStopsItsWrites(t *testing.T) {
	t.Parallel()
	testkit.Databases(t, func(t *testing.T, url string) {
		s := mustOpen(t, url)
		for _, c := range []struct{ spoil, want, mend string }{
			{`INSERT INTO migrations VALUES (99)`, "upgrade this control", `DELETE FROM migrations WHERE version = 99`},
			{`UPDATE secrets SET name = 'gone'`, "emptied or replaced", fmt.Sprintf(`UPDATE secrets SET name = '%s'`, logSecret)},
		} {
			run(t, s, c.spoil)
			wantUnavailable(t, takeNumber(t, s), c.want)
			run(t, s, c.mend)
			check(t, takeNumber(t, s))
		}
	})
}
