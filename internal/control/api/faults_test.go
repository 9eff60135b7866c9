package api

import (
	"bytes"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

func TestAControlWithNoDatabaseIsNotReadyAndSaysSoOnce(t *testing.T) {
	t.Parallel()
	url, log := testkit.Postgres(t), must(os.Create(filepath.Join(t.TempDir(), "log")))
	defer log.Close()
	service := must(control.Open(t.Context(), control.Options{Data: t.TempDir(), Database: url, Logger: slog.New(slog.NewTextHandler(log, nil))}))
	defer service.Close()
	handler, conn := New(service, Options{}), must(pgx.Connect(t.Context(), url))
	defer conn.Close(t.Context())
	ready := func(status int) {
		t.Helper()
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/readyz", nil))
		if answer.Code != status || strings.Contains(answer.Body.String(), "postgres") {
			t.Errorf("got %d %s, want %d", answer.Code, answer.Body, status)
		}
	}
	ready(http.StatusOK)
	must(conn.Exec(t.Context(), `ALTER TABLE secrets RENAME TO mislaid`))
	for range 3 {
		ready(http.StatusServiceUnavailable)
	}
	must(conn.Exec(t.Context(), `ALTER TABLE mislaid RENAME TO secrets`))
	ready(http.StatusOK)
	if text := must(os.ReadFile(log.Name())); bytes.Count(text, []byte("an API request failed")) != 1 {
		t.Errorf("the log has:\n%s", text)
	}
}
