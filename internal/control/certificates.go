package control

import (
	"bytes"
	"context"
	"os"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/certs"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

const (
	authoritySecret = "local-ca"
	renewalInterval = time.Hour
)

// loadAuthority loads or creates the local CA, and keeps its root at path.
func (s *Service) loadAuthority(ctx context.Context, path string) error {
	var text []byte
	err := s.store.Write(ctx, func(tx *store.Tx) (err error) {
		if text, err = tx.Secret(authoritySecret); text != nil || err != nil {
			return err
		}
		if text, err = certs.Generate(time.Now()); err != nil {
			return err
		}
		return tx.SetSecret(authoritySecret, text)
	})
	if err != nil {
		return err
	}
	authority, err := certs.Load(text)
	if err != nil {
		return err
	}
	s.authority.Store(authority)
	if current, err := os.ReadFile(path); err == nil && bytes.Equal(current, authority.Root()) {
		return nil
	}
	return store.WriteFile(path, authority.Root(), 0o644)
}

// signsLocally reports whether the local CA gives a domain its certificate.
func (s *Service) signsLocally(host string, managed *bool, imported bool) bool {
	return !imported && certs.Local(host) && !s.usesACME(host, managed)
}

// localHosts returns, sorted, the hosts of d that the local CA signs. d may be nil.
func (s *Service) localHosts(d *tenant.Document) []string {
	if d == nil {
		return nil
	}
	var hosts []string
	for _, domain := range d.Domains {
		if s.signsLocally(domain.Host, domain.Managed, hasOwnCertificate(domain)) {
			hosts = append(hosts, domain.Host)
		}
	}
	slices.Sort(hosts)
	return hosts
}

// certify issues the certificates that accepted changes need of the local CA.
func (s *Service) certify(changes []*change) error {
	return inParallel(len(changes), func(i int) (err error) {
		if d := changes[i].draft; changes[i].accepted() && d.certificates == nil {
			d.certificates, err = s.issue(without(s.localHosts(d.next), s.localHosts(d.stored)))
		}
		return err
	})
}

func (s *Service) issue(hosts []string) ([]store.Certificate, error) {
	now := time.Now()
	issued := make([]store.Certificate, len(hosts))
	for i, host := range hosts {
		pair, err := s.authority.Load().Issue(host, now)
		if err != nil {
			return nil, err
		}
		issued[i] = store.Certificate{Host: host, Pair: pair, RenewAt: now.Add(certs.RenewAfter)}
	}
	return issued, nil
}

func (s *Service) keepRenewing(ctx context.Context) {
	ticker := time.NewTicker(renewalInterval)
	defer ticker.Stop()
	for {
		if err := s.renewDue(ctx); err != nil && ctx.Err() == nil {
			s.logger.Error("cannot renew certificates", "error", err, "retry_in", renewalInterval)
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

// renewDue replaces the managed certificates that are due. Their tenants appear
// in the feed again, at the same version.
func (s *Service) renewDue(ctx context.Context) error {
	for {
		var hosts []string
		err := s.store.Read(ctx, func(tx *store.Tx) (err error) {
			hosts, err = tx.DueCertificates(time.Now(), transactionChanges)
			return err
		})
		if len(hosts) == 0 || err != nil {
			return err
		}
		if err := s.renew(ctx, hosts); err != nil {
			return err
		}
	}
}

func (s *Service) renew(ctx context.Context, hosts []string) error {
	issued, err := s.issue(hosts)
	if err != nil {
		return err
	}
	return s.store.Write(ctx, func(tx *store.Tx) error {
		for _, certificate := range issued {
			if _, byACME, err := tx.Chain(certificate.Host); err != nil {
				return err
			} else if byACME {
				continue // it has come meanwhile
			}
			if err := tx.RenewCertificate(certificate); err != nil {
				return err
			}
		}
		return s.certificateChanged(tx, hosts...)
	})
}
