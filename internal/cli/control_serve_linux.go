package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/control/api"
	"github.com/bulkhead/bulkhead/internal/control/certs"
	webconsole "github.com/bulkhead/bulkhead/internal/control/console"
	"github.com/bulkhead/bulkhead/internal/control/webhook"
)

const (
	// stopGrace is how long requests to an admin address have to finish at shutdown.
	stopGrace = time.Second
	// handshakeLogEvery is the least time between two lines about failed handshakes.
	handshakeLogEvery = 10 * time.Second
)

// controlPlane is control with its admin address, for `control` and for `run`.
type controlPlane struct {
	*control.Service
	tls *tls.Config
}

// open starts control. admin is its address as the flag gave it.
func (c *controlFlags) open(ctx context.Context, data, admin string, settled bool, logger *slog.Logger) (*controlPlane, error) {
	issuing, err := c.acmeOptions(os.Getenv)
	if err != nil {
		return nil, err
	}
	domains, err := c.domainOptions()
	if err != nil {
		return nil, err
	}
	service, err := control.Open(ctx, control.Options{
		Data: data, Database: c.Database, KeyFile: c.KeyFile, Token: os.Getenv("BULKHEAD_TOKEN"), Logger: logger,
		Settled: settled, Bake: c.Bake, Soak: c.Soak, Backups: c.schedule(), ACME: issuing, Domains: domains, CheckData: checkData,
		Webhook: webhook.Receiver{URL: os.Getenv(webhookVariable), Secret: os.Getenv(webhookSecretVariable)},
	})
	if err != nil {
		return nil, err
	}
	source := certs.Files(c.TLSCert, c.TLSKey)
	if c.TLSCert == "" {
		source = service.AdminCertificate(c.names(admin))
	}
	config, err := source.Follow(ctx, logger)
	if err != nil {
		return nil, errors.Join(err, service.Close())
	}
	return &controlPlane{Service: service, tls: config}, nil
}

// names returns those by which control may be reached.
func (c *controlFlags) names(admin string) []string {
	host, _, _ := net.SplitHostPort(admin)
	machine, _ := os.Hostname()
	names := append([]string{"localhost", "127.0.0.1", "::1", host, machine}, c.TLSNames...)
	own, _ := net.InterfaceAddrs() // --tls-name can make up for them
	for _, address := range own {
		if network, ok := address.(*net.IPNet); ok {
			names = append(names, network.IP.String())
		}
	}
	for i, name := range names {
		names[i] = certifiable(name)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

// serve answers on the admin address until ctx ends.
func (p *controlPlane) serve(ctx context.Context, listener net.Listener, options api.Options) error {
	return serveAdmin(ctx, certs.Listener(listener, p.tls), webconsole.New(api.New(p.Service, options), p.Service), p.Logger())
}

// serveAdmin serves until ctx ends, which cancels the requests in flight.
func serveAdmin(ctx context.Context, listener net.Listener, handler http.Handler, logger *slog.Logger) error {
	server := &http.Server{
		Handler:           handler,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          log.New(&serverLog{logger: logger}, "", 0),
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.Background(), stopGrace)
	defer cancel()
	_ = server.Shutdown(grace) // Close ends what is left
	return nil
}

// serverLog takes an http.Server's messages, one at a time. Anyone can fail a
// handshake, and a node with the wrong roots keeps doing so, so few of those are kept.
type serverLog struct {
	logger    *slog.Logger
	handshake time.Time
}

func (l *serverLog) Write(line []byte) (int, error) {
	message := strings.TrimSpace(string(line))
	if strings.HasPrefix(message, "http: TLS handshake error") {
		if time.Since(l.handshake) < handshakeLogEvery {
			return len(line), nil
		}
		l.handshake = time.Now()
	}
	l.logger.Warn(message)
	return len(line), nil
}
