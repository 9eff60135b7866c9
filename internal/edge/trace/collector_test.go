package trace

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

func TestACollectorUnderMutualTLS(t *testing.T) {
	authority, folder := testkit.NewAuthority(t), t.TempDir()
	pair := authority.Issue(t, "127.0.0.1")
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair.TLS}, ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	roots, own := filepath.Join(folder, "roots.pem"), filepath.Join(folder, "own.pem")
	testkit.Check(t, os.WriteFile(roots, []byte("\ufeff"+strings.ReplaceAll(authority.Cert, "\n", "\r\n")), 0o600))
	testkit.Check(t, os.WriteFile(own, []byte(pair.Cert+pair.Key), 0o600))
	for _, c := range []struct {
		Settings
		taken bool
	}{{Settings{CA: roots, Certificate: own, Key: own}, true}, {Settings{CA: roots}, false}, {Settings{Certificate: own, Key: own}, false}} {
		c.URL = server.URL
		to, err := newCollector(c.Settings)
		testkit.Check(t, err)
		if got := to.send(t.Context(), nil); got.taken != c.taken {
			t.Errorf("%+v: %v", c.Settings, got.err)
		}
	}
}
