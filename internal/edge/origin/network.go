// Package origin sends requests to origins: it chooses one, finds it a
// connection, carries the exchange, and tries again where that is safe.
//
// HTTP/1 connections are shared by all of a worker's tenants that reach an origin in
// the same way and under the same egress policy. HTTP/2 connections are not, as one
// stream can stall the rest. Nor are ejections: what one tenant's
// requests meet never ejects an origin for another, since a tenant chooses its own
// paths and timeouts. A tunnel is its tenant's alone, whoever else has one of that name.
package origin

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/egress"
	"github.com/bulkhead/bulkhead/internal/edge/share"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tunnel"
)

// Network is one process's way to origins. Set its fields before use.
type Network struct {
	Egress   Egress
	Sources  *Sources
	Resolver Resolver
	Hub      Hub
	Probes   *board.Probes
	Counters *board.Counters
	// Zone is the node's, or empty.
	Zone string
	// Stubbed has every request answered from memory, with no lookup and no connection.
	Stubbed bool

	mu sync.Mutex
	// A pool lasts while a tenant uses it or it has connections.
	pools map[identity]weak.Pointer[pool]
	// idle counts the idle connections of all pools.
	idle atomic.Int64
	// stocked has the pools that have had connections since they were last swept.
	stocked map[*pool]struct{}
	ledger  atomic.Pointer[share.Ledger]
}

// Join has the network's descriptors counted in a worker's ledger, to which it gives
// up idle connections when they are short.
func (n *Network) Join(ledger *share.Ledger) {
	if n.ledger.CompareAndSwap(nil, ledger) {
		ledger.SetSpare(n.closeIdle)
	}
}

// Ledger returns the one that the network has joined, or nil.
func (n *Network) Ledger() *share.Ledger { return n.ledger.Load() }

func (n *Network) setStocked(p *pool, stocked bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.stocked == nil {
		n.stocked = map[*pool]struct{}{}
	}
	if n.stocked[p] = struct{}{}; !stocked {
		delete(n.stocked, p)
	}
}

// closeIdle closes one idle connection, if it finds one among a few pools.
func (n *Network) closeIdle() bool {
	some := make([]*pool, 0, 32)
	n.mu.Lock()
	for p := range n.stocked {
		if some = append(some, p); len(some) == cap(some) {
			break
		}
	}
	n.mu.Unlock()
	return slices.ContainsFunc(some, (*pool).closeIdle)
}

// identity is a digest of all that makes two connections interchangeable.
type identity [sha256.Size]byte

func digest(parts ...[]byte) identity {
	hash := sha256.New()
	for _, part := range parts {
		_, _ = fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return identity(hash.Sum(nil))
}

func identify(tenant string, origin *fb.Origin, policy egress.Policy) identity {
	var chain, key []byte
	if client := origin.Client(nil); client != nil {
		chain, key = client.ChainBytes(), client.KeyBytes()
	}
	where := policy.AppendKey(fmt.Appendf(nil, "%d %d", origin.Scheme(), origin.Port()))
	if origin.Scheme() == fb.SchemeTunnel {
		where = fmt.Appendf(where, " of %q %d", tenant, policy.Lineage)
	}
	return digest(where, origin.Host(), origin.Sni(), origin.CaBytes(), chain, key)
}

// pool returns the one pool for a tenant's origin under policy.
func (n *Network) pool(tenant string, origin *fb.Origin, policy egress.Policy) (*pool, error) {
	id := identify(tenant, origin, policy)
	n.mu.Lock()
	defer n.mu.Unlock()
	if p := n.pools[id].Value(); p != nil {
		return p, nil
	}
	p := &pool{
		network:   n,
		id:        id,
		policy:    policy,
		scheme:    origin.Scheme(),
		port:      origin.Port(),
		addresses: newAddresses(n.Resolver, string(origin.Host())),
	}
	if p.scheme == fb.SchemeTunnel {
		p.goPrivate(tunnel.Name{Tenant: strings.Clone(tenant), Tunnel: p.addresses.host, Lineage: policy.Lineage})
	} else if err := policy.Lists.Check(p.addresses.host, netip.Addr{}, p.port); err != nil {
		p.barred = prohibited(p.addresses.host, err)
	}
	if p.scheme == fb.SchemeHTTPS {
		var err error
		if p.tls, err = clientTLS(origin); err != nil {
			return nil, err
		}
	}
	if n.pools == nil {
		n.pools = map[identity]weak.Pointer[pool]{}
	}
	n.pools[id] = weak.Make(p)
	runtime.AddCleanup(p, n.forget, id)
	return p, nil
}

func (n *Network) forget(id identity) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.pools[id].Value() == nil {
		delete(n.pools, id)
	}
}

func clientTLS(origin *fb.Origin) (*tls.Config, error) {
	config := &tls.Config{
		ServerName:                  string(origin.Sni()),
		MinVersion:                  tls.VersionTLS12,
		ClientSessionCache:          tls.NewLRUClientSessionCache(1),
		DynamicRecordSizingDisabled: true,
	}
	if ca := origin.CaBytes(); len(ca) > 0 {
		roots, err := x509.ParseCertificates(ca)
		if err != nil {
			return nil, fmt.Errorf("origin %s: ca: %w", origin.Url(), err)
		}
		config.RootCAs = x509.NewCertPool()
		for _, root := range roots {
			config.RootCAs.AddCert(root)
		}
	}
	if client := origin.Client(nil); client != nil {
		certificate, err := image.Certificate(client)
		if err != nil {
			return nil, fmt.Errorf("origin %s: client %w", origin.Url(), err)
		}
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil }
	}
	return config, nil
}
