package control

import (
	"bytes"
	"context"
	"crypto/tls"
	"os"
	"path/filepath"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/certs"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	fleetSecret          = "fleet-ca"
	rereadAuthorityAfter = time.Minute
)

// AdminCertificate is the source of a certificate for names under the fleet CA,
// whose root it keeps in the data folder. The CA is in the store, so all controls
// of one database share it, and a restore brings back the one that nodes trust.
func (s *Service) AdminCertificate(names []string) certs.Source {
	var (
		issuer []byte
		issued *tls.Certificate
		// The store had issuer at read, and has not moved while unmoved is open.
		read    time.Time
		unmoved <-chan struct{}
	)
	return func(ctx context.Context) (*tls.Certificate, error) {
		select {
		case <-unmoved:
		default:
			if time.Since(read) < rereadAuthorityAfter {
				return issued, nil
			}
		}
		read, unmoved = time.Time{}, s.store.Moved()
		text, err := s.fleetAuthority(ctx)
		if err != nil {
			return nil, err
		}
		if bytes.Equal(text, issuer) && time.Since(issued.Leaf.NotBefore) < certs.RenewAfter {
			read = time.Now()
			return issued, nil
		}
		authority, err := certs.Load(text)
		if err != nil {
			return nil, err
		}
		fresh, err := authority.IssueAdmin(names, time.Now())
		if err != nil {
			return nil, err
		}
		path := filepath.Join(s.options.Data, wire.RootFile)
		if current, _ := os.ReadFile(path); !bytes.Equal(current, authority.Root()) {
			if err := store.WriteFile(path, authority.Root(), 0o644); err != nil {
				return nil, err
			}
		}
		issuer, issued = text, fresh
		return issued, nil
	}
}

// fleetAuthority returns the fleet CA, which it creates if the store has none.
func (s *Service) fleetAuthority(ctx context.Context) (text []byte, err error) {
	err = s.store.Read(ctx, func(tx *store.Tx) (err error) {
		text, err = tx.Secret(fleetSecret)
		return err
	})
	if text != nil || err != nil {
		return text, err
	}
	err = s.store.Write(ctx, func(tx *store.Tx) (err error) {
		if text, err = tx.Secret(fleetSecret); text != nil || err != nil {
			return err
		}
		if text, err = certs.GenerateFleet(time.Now()); err != nil {
			return err
		}
		return tx.SetSecret(fleetSecret, text)
	})
	return text, err
}
