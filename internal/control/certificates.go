package control

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/certs"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/translate"
	"github.com/bulkhead/bulkhead/internal/wire"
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

func hasOwnCertificate(d tenant.Domain) bool { return d.Cert != "" || len(d.Certificates) > 0 }

// managedHosts returns, sorted, the hosts of d that have a managed certificate
// once d is stored. d may be nil.
func managedHosts(d *tenant.Document) []string {
	if d == nil {
		return nil
	}
	var hosts []string
	for _, domain := range d.Domains {
		if !hasOwnCertificate(domain) && certs.Local(domain.Host) {
			hosts = append(hosts, domain.Host)
		}
	}
	slices.Sort(hosts)
	return hosts
}

// certify issues the certificates that accepted changes need and still lack.
func (s *Service) certify(changes []*change) error {
	return inParallel(len(changes), func(i int) (err error) {
		if d := changes[i].draft; changes[i].accepted() && d.certificates == nil {
			d.certificates, err = s.issue(without(managedHosts(d.next), managedHosts(d.stored)))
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
			if err := tx.RenewCertificate(certificate); err != nil {
				return err
			}
		}
		return nil
	})
}

// describeCertificate tells of the certificate that a stored domain serves.
func describeCertificate(tx *store.Tx, domain tenant.Domain) (wire.Certificate, error) {
	if hasOwnCertificate(domain) {
		leaves, err := translate.Certificates(domain)
		if err != nil {
			return wire.Certificate{}, err
		}
		first := slices.MinFunc(leaves, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
		return describeLeaf(first, "tenant", "give the domain a new cert and key"), nil
	}
	pair, found, err := tx.Certificate(domain.Host)
	if !found {
		return wire.Certificate{
			State: wire.CertificateNone,
			LastError: "only names under .localhost and .test get a certificate automatically, " +
				"so this domain serves plain HTTP only; give it a cert and key",
		}, err
	}
	block, _ := pem.Decode([]byte(pair.Cert))
	if block == nil {
		return wire.Certificate{}, fmt.Errorf("the stored certificate of %s is damaged", domain.Host)
	}
	leaf, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return wire.Certificate{}, err
	}
	return describeLeaf(leaf, "local_ca", "see control's log for why it was not renewed"), nil
}

func describeLeaf(leaf *x509.Certificate, source, fix string) wire.Certificate {
	described := wire.Certificate{State: wire.CertificateValid, Source: source, Issuer: leaf.Issuer.String(), Expires: leaf.NotAfter}
	if time.Now().After(leaf.NotAfter) {
		described.State, described.LastError = wire.CertificateExpired, "the certificate has expired; "+fix
	}
	return described
}
