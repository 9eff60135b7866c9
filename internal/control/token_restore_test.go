package control

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestNodesThatJoinedWithALostStartupTokenRejoin(t *testing.T) {
	t.Parallel()
	written := func(s *Service) string {
		return strings.TrimSpace(string(must(os.ReadFile(filepath.Join(s.options.Data, "token")))))
	}
	lost := open(t, Options{})
	file, old := backupFile(t, lost), written(lost)
	opens := func(t *testing.T, s *Service, joined, traded wire.Scope) {
		t.Helper()
		for secret, want := range map[string]wire.Scope{old: joined, nodeSecret(old): traded} {
			if token, _ := s.Authenticate(t.Context(), secret); token.Scope != want {
				t.Errorf("got scope %q, want %q", token.Scope, want)
			}
		}
	}
	offline := func(t *testing.T, token string) *Service {
		options := Options{Data: t.TempDir(), KeyFile: lost.options.KeyPath(), Logger: lost.logger, Token: token}
		must(RestoreOffline(t.Context(), options, RestoreRequest{Backup: bytes.NewReader(file)}))
		return open(t, options)
	}

	t.Run("through a new control", func(t *testing.T) {
		testkit.Databases(t, func(t *testing.T, url string) {
			s := open(t, Options{Database: url})
			must(restoreFile(t, s, file, lost.store.Key(), ""))
			opens(t, s, wire.ScopeNode, wire.ScopeNode)
			must(s.RevokeToken(t.Context(), must(s.Authenticate(t.Context(), old)).Name))
			opens(t, s, "", "")
		})
	})
	t.Run("offline", func(t *testing.T) {
		s := offline(t, "")
		if opens(t, s, wire.ScopeNode, wire.ScopeNode); !s.isOperator(written(s)) {
			t.Error("DATA/token is not the operator's")
		}
		check(t, s.Close())
		opens(t, open(t, Options{Data: s.options.Data, KeyFile: s.options.KeyFile, Token: old}), wire.ScopeOperator, wire.ScopeNode)
	})
	t.Run("not where the operator chose another", func(t *testing.T) {
		opens(t, offline(t, "chosen"), "", "")
		s := open(t, Options{Token: "chosen"})
		must(restoreFile(t, s, file, lost.store.Key(), ""))
		opens(t, s, "", "")
	})
}
