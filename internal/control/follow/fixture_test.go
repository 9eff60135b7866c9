package follow

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// edge is a follower on a real control service, and a record of what it did.
// Unless a test asks for one, there is no rescan and no retry on a timer: what
// passes does so by notifications.
type edge struct {
	*control.Service
	t      testing.TB
	dir    string
	tuning tuning
	stop   func()
	// patience bounds each wait.
	patience time.Duration

	mu       sync.Mutex
	changed  chan struct{}
	live     map[string]tenant.Document
	deleted  []string
	problems []string
	settled  bool
	troubled int
	// before, if set, runs ahead of each Apply, and may fail it.
	before func(wire.ApplyRequest) error
}

func newEdge(t testing.TB) *edge {
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	service, err := control.Open(t.Context(), control.Options{Data: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	e := &edge{
		Service: service, t: t, dir: t.TempDir(), stop: func() {}, patience: time.Minute,
		changed: make(chan struct{}, 1), live: map[string]tenant.Document{},
		tuning: tuning{
			arrival: 5 * time.Millisecond, rewrite: 20 * time.Millisecond, grace: 400 * time.Millisecond,
			rescan: time.Hour, retry: time.Hour, backoff: time.Millisecond, watches: 100, notices: 1000, exodusSize: 100,
		},
	}
	t.Cleanup(func() {
		e.stop()
		e.must(service.Close())
	})
	return e
}

func (e *edge) must(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatal(err)
	}
}

func (e *edge) update(change func()) {
	e.mu.Lock()
	change()
	e.mu.Unlock()
	select {
	case e.changed <- struct{}{}:
	default:
	}
}

func (e *edge) Apply(ctx context.Context, request wire.ApplyRequest) (wire.ApplyResponse, error) {
	if e.before != nil {
		if err := e.before(request); err != nil {
			return wire.ApplyResponse{}, err
		}
	}
	response, err := e.Service.Apply(ctx, request)
	e.update(func() {
		for i, result := range response.Results {
			if result.Outcome == wire.Deleted {
				delete(e.live, result.Name)
				e.deleted = append(e.deleted, result.Name)
			} else if result.Outcome != wire.Refused && i < len(request.Put) {
				e.live[result.Name] = request.Put[i].Document
			}
		}
	})
	return response, err
}

func (e *edge) Write(line []byte) (int, error) {
	e.update(func() { e.problems = append(e.problems, strings.TrimPrefix(string(line), e.dir+separator)) })
	return len(line), nil
}

// start follows paths in the edge's folder, and waits for the first pass.
func (e *edge) start(paths ...string) {
	e.t.Helper()
	e.settled = false
	for i := range paths {
		paths[i] = e.path(paths[i])
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() {
		done <- run(ctx, Options{
			Paths: paths, Control: e, Problems: e,
			Settled:  func() { e.update(func() { e.settled = true }) },
			Troubled: func(count int, _ []string) { e.update(func() { e.troubled = count }) },
		}, e.tuning)
	}()
	e.stop = sync.OnceFunc(func() {
		cancel()
		e.must(<-done)
	})
	e.await("the first pass", func() bool { return e.settled })
}

func (e *edge) await(what string, holds func() bool) {
	e.t.Helper()
	for deadline := time.After(e.patience); ; {
		e.mu.Lock()
		ok, problems := holds(), slices.Clone(e.problems)
		e.mu.Unlock()
		if ok {
			return
		}
		select {
		case <-e.changed:
		case <-deadline:
			e.t.Fatalf("still waiting for %s; problems: %q", what, problems)
		}
	}
}

// serves waits until a tenant made by site has the body.
func (e *edge) serves(name, body string) {
	e.t.Helper()
	e.await(name+" to serve "+body, func() bool {
		routes := e.live[name].Routes
		return len(routes) > 0 && routes[0].Respond.Body == body
	})
}

func (e *edge) has(name string) {
	e.t.Helper()
	e.await(name, func() bool { _, ok := e.live[name]; return ok })
}

func (e *edge) loses(name string) {
	e.t.Helper()
	e.await("the deletion of "+name, func() bool { return slices.Contains(e.deleted, name) })
}

func (e *edge) reports(prefix string) {
	e.t.Helper()
	e.await("a problem at "+prefix, func() bool {
		return slices.ContainsFunc(e.problems, func(line string) bool { return strings.HasPrefix(line, prefix) })
	})
}

// deletedOnly lets a grace period pass, by adding and removing a tenant in dir,
// and checks that no tenant but those named was deleted.
func (e *edge) deletedOnly(dir string, names ...string) {
	e.t.Helper()
	e.write(dir+"/marker.yaml", site("marker", "m"))
	e.has("marker")
	e.remove(dir + "/marker.yaml")
	e.loses("marker")
	e.update(func() {
		e.deleted = slices.DeleteFunc(e.deleted, func(name string) bool { return name == "marker" })
		if got := slices.Sorted(slices.Values(e.deleted)); !slices.Equal(got, names) {
			e.t.Errorf("deleted %q, want %q", got, names)
		}
	})
}

func (e *edge) problemCount(want int) {
	e.t.Helper()
	e.stop()
	if len(e.problems) != want {
		e.t.Errorf("problems are %q, want %d", e.problems, want)
	}
}

func (e *edge) path(name string) string { return filepath.Join(e.dir, name) }

func (e *edge) write(name, text string) {
	e.t.Helper()
	e.must(os.MkdirAll(filepath.Dir(e.path(name)), 0o755))
	e.must(os.WriteFile(e.path(name), []byte(text), 0o600))
}

func (e *edge) remove(name string)     { e.must(os.RemoveAll(e.path(name))) }
func (e *edge) rename(from, to string) { e.must(os.Rename(e.path(from), e.path(to))) }

// link makes or re-points a symbolic link in one step.
func (e *edge) link(name, target string) {
	temporary := filepath.Join(filepath.Dir(name), "..link_tmp")
	e.must(os.MkdirAll(filepath.Dir(e.path(name)), 0o755))
	e.must(os.Symlink(target, e.path(temporary)))
	e.rename(temporary, name)
}

// keyPair writes a new certificate and key as name.pem and name.key.
func (e *edge) keyPair(name, host string) (certificate string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	e.must(err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), DNSNames: []string{host}, NotAfter: time.Now().Add(time.Hour)}
	der, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	e.must(errors.Join(certErr, keyErr))
	certificate = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	e.write(name+".pem", certificate)
	e.write(name+".key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})))
	return certificate
}

func site(name, body string) string { return siteAt(name, name+".example.com", body) }

func siteAt(name, host, body string) string {
	return fmt.Sprintf("---\nname: %s\ndomains: [%s]\nroutes: [{paths: [\"/*\"], respond: {status: 200, body: %q}}]\n", name, host, body)
}

func secured(name, pair string) string {
	return fmt.Sprintf("name: %s\ndomains: [{host: %[1]s.example.com, cert: %s.pem, key: %[2]s.key}]\norigins: [http://127.0.0.1:9000]\n", name, pair)
}
