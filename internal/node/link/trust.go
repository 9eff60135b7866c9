package link

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"time"

	"github.com/bulkhead/bulkhead/internal/node/link/site"
)

const (
	// protocol is the ALPN name. It changes only if two releases cannot talk at all.
	protocol = "bulkhead-link/1"
	// introduceWithin is how long a stranger is held while the agent asks control about it.
	introduceWithin = 500 * time.Millisecond
)

var (
	errStranger = errors.New("its key is not that of a node of this site")
	errImpostor = errors.New("what answers there does not have the node's key")
)

// identity is the node's key, in a certificate that says nothing else.
type identity struct{ certificate tls.Certificate }

func newIdentity(folder site.Folder) (identity, error) {
	key, err := folder.Key()
	if err != nil {
		return identity{}, err
	}
	return identityOf(key)
}

func identityOf(key ed25519.PrivateKey) (identity, error) {
	template := new(x509.Certificate)
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return identity{tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}}, err
}

// config serves either side. It trusts the keys that verify does, and no authority.
func (id identity) config(verify func(key string) error) *tls.Config {
	return &tls.Config{
		Certificates: []tls.Certificate{id.certificate}, MinVersion: tls.VersionTLS13, NextProtos: []string{protocol},
		ClientAuth: tls.RequireAnyClientCert, InsecureSkipVerify: true,
		VerifyConnection:       func(state tls.ConnectionState) error { return verify(keyOf(state)) },
		SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
	}
}

// keyOf returns the other side's key, or "". The handshake proves that it holds it.
func keyOf(state tls.ConnectionState) string {
	if len(state.PeerCertificates) > 0 {
		if key, ok := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey); ok {
			return site.KeyText(key)
		}
	}
	return ""
}

// pinned verifies that the other side has one key.
func pinned(want string) func(string) error {
	return func(key string) error {
		if key == "" || key != want {
			return errImpostor
		}
		return nil
	}
}

// verifyMember verifies that a caller is one of the site's nodes. One that has only
// just joined is not in the list yet, so the agent is asked to fetch it.
func (l *link) verifyMember(key string) error {
	if key == "" {
		return errStranger
	}
	ctx, cancel := context.WithTimeout(l.life, introduceWithin)
	defer cancel()
	for ctx.Err() == nil {
		known, changed := l.knowsKey(key)
		if known {
			return nil
		}
		l.Board.Peers.Wake()
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return errStranger
}

func (l *link) knowsKey(key string) (known bool, changed <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range l.peers {
		known = known || p.key == key
	}
	return known, l.membersChanged
}
