package testkit

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Databases runs test as two parallel subtests: with "", which stands for SQLite,
// and with the URL of an empty PostgreSQL database.
func Databases(t *testing.T, test func(t *testing.T, url string)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		test(t, "")
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		test(t, Postgres(t))
	})
}

// Postgres returns the URL of an empty schema, which lasts as long as the test. It is
// in the database that BULKHEAD_TEST_POSTGRES names, or else on a throw-away server
// that the tests of one package share. The URL already has a query.
func Postgres(t testing.TB) string {
	t.Helper()
	server := os.Getenv("BULKHEAD_TEST_POSTGRES")
	if server == "" {
		server = sharedPostgres(t)
	}
	location, err := url.Parse(server)
	if err != nil {
		t.Fatal("BULKHEAD_TEST_POSTGRES is not a URL")
	}
	schema := "test_" + strings.ToLower(rand.Text())
	SQL(t, server, "CREATE SCHEMA "+schema)
	t.Cleanup(func() { SQL(t, server, "DROP SCHEMA IF EXISTS "+schema+" CASCADE") })
	query := location.Query()
	query.Set("search_path", schema)
	location.RawQuery = query.Encode()
	return location.String()
}

// SQL runs statements in the PostgreSQL database at a URL.
func SQL(t testing.TB, url, statements string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 2*Patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, url)
	Check(t, err)
	defer func() { _ = conn.Close(ctx) }()
	_, err = conn.Exec(ctx, statements)
	Check(t, err)
}
