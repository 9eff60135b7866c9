package certs

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/pace"
)

const (
	// reloadEvery is how often a Source is asked for its certificate.
	reloadEvery = time.Second
	// reloadTimeout bounds each time but the first.
	reloadTimeout = 10 * time.Second
)

// Source returns the certificate that the admin address is to show now. It is
// called from one goroutine at a time.
type Source func(context.Context) (*tls.Certificate, error)

// Files is the source of a certificate that the operator keeps.
func Files(cert, key string) Source {
	return func(context.Context) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("cannot use %s and %s (%w); give --tls-cert a PEM chain, and --tls-key its private key", cert, key, err)
		}
		return &pair, nil
	}
}

// Follow returns a server's configuration that shows the source's latest
// certificate, until ctx ends. While the source fails, the one before is shown.
func (s Source) Follow(ctx context.Context, logger *slog.Logger) (*tls.Config, error) {
	var current atomic.Pointer[tls.Certificate]
	load := func(ctx context.Context) error {
		certificate, err := s(ctx)
		if err == nil {
			current.Store(certificate)
		}
		return err
	}
	if err := load(ctx); err != nil {
		return nil, err
	}
	go func() {
		for failures := 0; ; {
			select {
			case <-ctx.Done():
				return
			case <-pace.After(reloadEvery):
			}
			attempt, cancel := context.WithTimeout(ctx, reloadTimeout)
			err := load(attempt)
			cancel()
			// One failure can be a look between the writes of two files.
			if failures++; err == nil {
				failures = 0
			} else if failures == 2 && ctx.Err() == nil {
				logger.Warn("the admin address keeps the certificate that it has", "error", err)
			}
		}
	}()
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return current.Load(), nil }}, nil
}
