//go:build linux

package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/x509"
	"embed"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"text/template"
	"time"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
)

var (
	errExited = errors.New("it exited")
	errCapped = errors.New("no answer in the time allowed")
)

// driver is what differs between the proxies.
type driver interface {
	// configure writes the configuration, and returns the command line.
	configure(s *server) ([]string, error)
	// add tells the running proxy of t, which is already the last of s.Tenants.
	add(ctx context.Context, s *server, t tenant) error
}

func driverOf(name string) driver {
	return map[string]driver{"bulkhead": bulkhead{}, "nginx": nginx{}, "haproxy": haproxy{}, "caddy": caddy{}}[name]
}

// server is one proxy, with its own folder and ports. The templates in config/
// read its exported fields.
type server struct {
	*process // nil until start
	name     string
	label    string   // its column, where that is not its name
	binary   string   // Bulkhead's
	flags    []string // Bulkhead's, beyond the defaults
	loadPath string   // what generate asks for, after the slash
	argv     []string
	env      []string
	token    string
	roots    *x509.CertPool

	Dir                        string
	HTTP, HTTPS, Admin, Origin string
	Tenants                    []tenant
	Connections                int

	MaxBody byteSize // zero for the proxy's default
	// Cache is the size of its cache in bytes, and zero for none.
	Cache int64
	// Workers is how many nginx has, each with listeners of its own. Zero is one.
	Workers int
}

// newServer returns a server that is not yet configured.
func (l *lab) newServer(name, origin string, tenants ...tenant) (*server, error) {
	dir, err := os.MkdirTemp(l.dir, name)
	if err != nil {
		return nil, err
	}
	s := &server{
		name: name, binary: l.Binary, token: rand.Text() + rand.Text(), roots: l.ca.roots,
		Dir: dir, Origin: origin, Tenants: slices.Clip(tenants),
		Connections: max(l.Idle, 2*l.Connections, activeTenants) + 1000,
	}
	for _, address := range []*string{&s.HTTP, &s.HTTPS, &s.Admin} {
		if *address, err = l.freeAddress(); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// freeAddress never returns the same address twice.
func (l *lab) freeAddress() (string, error) {
	for {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return "", err
		}
		address := listener.Addr().String()
		if err := listener.Close(); err != nil || !l.ports[address] {
			l.ports[address] = true
			return address, err
		}
	}
}

// configure prepares the command line, behind a prefix such as taskset.
func (s *server) configure(prefix ...string) error {
	argv, err := driverOf(s.name).configure(s)
	s.argv = slices.Concat(prefix, argv)
	return err
}

func (s *server) start() (err error) {
	env := []string{"BULKHEAD_TOKEN=" + s.token, "XDG_DATA_HOME=" + s.Dir, "XDG_CONFIG_HOME=" + s.Dir}
	s.process, err = startProcess(s.argv, append(env, s.env...), s.path("output.log"))
	return err
}

// launch configures and starts the server, and waits until it serves.
func (s *server) launch(ctx context.Context, limit time.Duration, prefix ...string) error {
	if err := s.configure(prefix...); err != nil {
		return err
	}
	if err := s.start(); err != nil {
		return err
	}
	return s.blame(s.awaitReady(ctx, limit))
}

// awaitReady waits until every tenant should be served.
func (s *server) awaitReady(ctx context.Context, limit time.Duration) error {
	return s.await(ctx, limit, func(ctx context.Context) error {
		if s.name == "bulkhead" {
			if _, err := s.callAdmin(ctx, "GET", "/readyz", nil); err != nil {
				return err
			}
		}
		return s.fetch(ctx, overTLS, s.Tenants[len(s.Tenants)-1])
	})
}

// await repeats try until it succeeds. The pauses add about 1% to the time
// waited, or 1 ms if that is more.
func (s *server) await(ctx context.Context, limit time.Duration, try func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for start := time.Now(); ; {
		err := try(limited)
		switch {
		case err == nil:
			return nil
		case !s.alive():
			return errExited
		case rig.Pause(limited, max(time.Millisecond, time.Since(start)/100)) == nil:
		case ctx.Err() != nil:
			return ctx.Err()
		default:
			return fmt.Errorf("%w: %w", errCapped, err)
		}
	}
}

// blame names a started server in an error.
func (s *server) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", s.name, s.explain(err))
}

func (s *server) path(name string) string { return filepath.Join(s.Dir, name) }

//go:embed config
var configs embed.FS

// render fills in the named template of config/, into the server's folder.
func (s *server) render(name string) error {
	config, err := template.ParseFS(configs, "config/"+name)
	if err != nil {
		return err
	}
	var text bytes.Buffer
	if err := config.Execute(&text, s); err != nil {
		return err
	}
	return os.WriteFile(s.path(name), text.Bytes(), 0o600)
}
