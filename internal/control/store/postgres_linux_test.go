package store

import (
	"errors"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

func readNothing(t *testing.T, s *Store) error {
	return s.Read(t.Context(), func(*Tx) error { return nil })
}

// awaitNumber waits for a sequence number with nothing but Moved.
func awaitNumber(t *testing.T, s *Store, want uint64) {
	t.Helper()
	for {
		moved, last := s.Moved(), uint64(0)
		_ = s.Read(t.Context(), func(tx *Tx) error {
			last = tx.Counters().LastSeq
			return nil
		})
		if last == want {
			return
		}
		testkit.Receive(t, "the store to move", moved)
	}
}

func TestAFrozenWriterLosesItsTurn(t *testing.T) {
	t.Parallel()
	open := opener(t, testkit.Postgres(t))
	frozen, other := open(), open()
	err := frozen.Write(t.Context(), func(tx *Tx) error {
		tx.Stir()
		tx.Stir()
		return takeNumber(t, other)
	})
	wantUnavailable(t, err, "try again")
	check(t, takeNumber(t, frozen))
	awaitNumber(t, other, 2)
}

func TestTheStoreOutlivesItsServer(t *testing.T) {
	t.Parallel()
	server := testkit.OwnPostgres(t)
	testkit.SQL(t, server.URL, `CREATE DATABASE edge`)
	url := strings.NewReplacer("/postgres?", "/edge?", "bulkhead@", "bulkhead:hunter2@").Replace(server.URL)
	open := opener(t, url)
	a, b := open(), open()
	moveAndHear := func(want uint64) {
		t.Helper()
		go func() { _ = takeNumber(t, a) }()
		awaitNumber(t, b, want)
	}
	wantLost := func(want string) {
		t.Helper()
		for _, err := range []error{takeNumber(t, a), readNothing(t, a)} {
			if wantUnavailable(t, err, want); err != nil && strings.Contains(err.Error(), "hunter2") {
				t.Errorf("the password is in %q", err)
			}
		}
	}
	moveAndHear(1)
	check(t, readNothing(t, a))

	server.Stop(t)
	wantLost("check that PostgreSQL is running")
	server.Start(t)
	// All of b's connections died unseen, which must cost it no call.
	check(t, errors.Join(takeNumber(t, b), readNothing(t, b)))
	moveAndHear(3)

	testkit.SQL(t, url, `DROP SCHEMA public CASCADE; CREATE SCHEMA public`)
	wantLost("has lost its tables")
	mustOpen(t, url)
	wantLost("emptied or replaced")
	testkit.SQL(t, server.URL, `DROP DATABASE edge WITH (FORCE)`)
	wantLost("does not exist")
}

func TestASilentServerHoldsNoCallForEver(t *testing.T) {
	t.Parallel()
	s := mustOpen(t, testkit.OwnPostgres(t).URL)
	var (
		pids []int
		pid  int
	)
	check(t, s.Write(t.Context(), func(tx *Tx) error {
		const postmaster = `SELECT split_part(pg_read_file('postmaster.pid'), E'\n', 1)::int`
		return tx.rows(postmaster+` UNION ALL SELECT pid FROM pg_stat_activity WHERE application_name = 'bulkhead'`, nil, []any{&pid}, func() error {
			pids = append(pids, pid)
			return nil
		})
	}))
	signal := func(signal syscall.Signal) {
		for _, pid := range pids {
			_ = syscall.Kill(pid, signal)
		}
	}
	defer signal(syscall.SIGCONT)
	signal(syscall.SIGSTOP)
	failed := make(chan error)
	go func() { failed <- takeNumber(t, s) }()
	wantUnavailable(t, testkit.Receive(t, "the write to fail", failed), "does not answer")
	signal(syscall.SIGCONT)
	check(t, takeNumber(t, s))
}

func TestABadURLKeepsItsPassword(t *testing.T) {
	t.Parallel()
	for _, url := range []string{
		"postgres://u:hunter2@127.0.0.1:port/db", "postgres://u:hunter2%zz@127.0.0.1:port/db", "postgres://u:x/hunter2@127.0.0.1/db",
		"postgres://127.0.0.1/db?password=hunter2&sslmode=odd", "mysql://u:hunter2@127.0.0.1/db", "host=127.0.0.1 password=hunter2",
	} {
		if _, err := Open(t.Context(), url, filepath.Join(t.TempDir(), "key")); err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), "write postgres://") {
			t.Errorf("%s: %v", url, err)
		}
	}
}
