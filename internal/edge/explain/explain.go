// Package explain says what the edge would do with a request, by serving it.
//
// The request goes through the pipeline itself, on a board of its own and with a stub for
// every origin. Nothing is sent, cached or counted against the tenant, and since the tenant
// is never started, its injected faults do not fire.
package explain

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"sync"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/origin"
	"github.com/bulkhead/bulkhead/internal/edge/platform"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Stage explains requests, one at a time. It holds nothing until the first. Its exported
// fields are the node's settings, and are zero where there is no node.
type Stage struct {
	Data                platform.Folder
	GeoIP               string
	TrustedProxies      []netip.Prefix
	HTTPPort, HTTPSPort uint16

	mu      sync.Mutex
	server  *edge.Server
	network *origin.Network
	cast    cast
}

// A node's usual ports, which stand in where there is none.
const usualHTTPPort, usualHTTPSPort = 8080, 8443

// cast is an edge.Directory of one tenant.
type cast struct{ tenant *edge.Tenant }

func (c *cast) Find([]byte) (*edge.Tenant, *message.Failure) { return c.tenant, nil }

func (*cast) Relay([]byte, message.Peer) (*sock.Conn, error) { return nil, errors.ErrUnsupported }

func (*cast) HandBack(*sock.Conn, []byte, message.Peer, []byte) {}

func (s *Stage) open() error {
	b, file, err := board.Create(1)
	if err != nil {
		return err
	}
	self := b.Workers[0]
	s.network = &origin.Network{Stubbed: true, Probes: &b.Probes, Counters: &self.Counters}
	s.server = edge.NewServer(edge.Options{
		Directory: &s.cast, Tickets: &b.Tickets, Self: self, Trail: self.Crumbs.NewTrail(), Errors: self.Errors.NewLog(),
		GeoIP: s.GeoIP, TrustedProxies: s.TrustedProxies, HTTPPort: cmp.Or(s.HTTPPort, usualHTTPPort), HTTPSPort: cmp.Or(s.HTTPSPort, usualHTTPSPort),
	})
	return file.Close()
}

// Explain takes a request through a tenant's image. What is wrong with the request is a *wire.Problem.
func (s *Stage) Explain(data []byte, asked wire.ExplainRequest) (out *wire.Explanation, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	done := make(chan struct{})
	go func() { // which takes the tenant's label with it
		defer close(done)
		defer func() {
			if cause := recover(); cause != nil {
				out, err = nil, fmt.Errorf("the request could not be explained: %v", cause)
			}
			s.cast.tenant = nil
		}()
		out, err = s.explain(data, asked)
	}()
	<-done
	return out, err
}

func (s *Stage) explain(data []byte, asked wire.ExplainRequest) (*wire.Explanation, error) {
	host, err := asked.Host()
	if err != nil {
		return nil, err
	}
	img, err := image.Open(data)
	if err == nil && s.server == nil {
		err = s.open()
	}
	if err == nil {
		s.server.FollowData(s.Data)
		s.cast.tenant, err = edge.Load(img, s.network)
	}
	if err != nil {
		return nil, fmt.Errorf("the tenant cannot be loaded: %w", err)
	}
	// Only a node knows which domains have a certificate.
	var domain fb.Domain
	uncertified := s.HTTPSPort != 0 && img.FindDomain([]byte(host), &domain) >= 0 && domain.KeyPairsLength() == 0
	sent, err := compose(asked, host, uncertified, s.server.HTTPPort)
	if err != nil {
		return nil, err
	}
	out := &wire.Explanation{
		Method: string(sent.Method), URL: sent.url(), Tenant: string(img.Name()), Version: img.Version(), Rules: []wire.ExplainedRule{},
	}
	if uncertified && sent.peer.TLS != 0 {
		out.Notes = append(out.Notes, "The domain has no certificate on this node yet, so a TLS handshake would fail.")
	}
	s.server.Explain(sent.peer, &sent.Request, out)
	return out, nil
}
