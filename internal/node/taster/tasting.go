package taster

import (
	"errors"
	"fmt"
	"net/netip"
	"weak"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/origin"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
	"github.com/bulkhead/bulkhead/internal/edge/waf/managed"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
)

// tasting is a worker without customers: the real pipeline, on a board of its own,
// with a stub for every origin. It is its own edge.Directory, of one tenant.
type tasting struct {
	progress *progress
	network  *origin.Network
	server   *edge.Server
	tenant   *edge.Tenant
	customer customer
	// warmed is the version of the managed rules that was last made ready.
	warmed weak.Pointer[managed.Set]
}

func newTasting(shown *progress) (*tasting, error) {
	b, file, err := board.Create(1)
	if err != nil {
		return nil, err
	}
	self := b.Workers[0]
	t := &tasting{progress: shown, network: &origin.Network{Stubbed: true, Probes: &b.Probes, Counters: &self.Counters}}
	t.server = edge.NewServer(edge.Options{
		Directory: t, Tickets: &b.Tickets, Self: self, Trail: self.Crumbs.NewTrail(), Errors: self.Errors.NewLog(), Tasting: true,
		Sandboxes: idle{},
	})
	t.customer = newCustomer(t.server, netip.MustParseAddrPort("192.0.2.1:49152"))
	return t, file.Close()
}

// taste takes an image through all that a worker would ever do with it.
func (t *tasting) taste(data []byte, allowFaults bool) error {
	t.progress.step(loading)
	img, err := image.Open(data)
	if err != nil {
		return err
	}
	if err := edge.CheckFault(img, allowFaults); err != nil {
		return err
	}
	if err := t.tryTunings(img); err != nil {
		return err
	}
	if err := t.replace(img, allowFaults, loading); err != nil {
		return err
	}
	defer func() { t.tenant = nil }()
	err = t.exercise(img)
	if err == nil {
		err = t.replace(img, allowFaults, replacing)
	}
	if err == nil {
		err = t.visitDomains(img, 1) // the release of the first load must not have harmed the second
	}
	t.progress.step(releasing) // not deferred: a panic must leave its phase in place
	t.tenant.Release()
	return err
}

// replace loads an image, and only then releases the tenant that it replaces.
func (t *tasting) replace(img *image.Image, allowFaults bool, in phase) error {
	t.progress.step(in)
	loaded, err := edge.Load(img, t.network)
	if err != nil {
		return fmt.Errorf("it cannot be loaded: %w", err)
	}
	loaded.Start(allowFaults)
	if loaded, t.tenant = t.tenant, loaded; loaded != nil {
		t.progress.step(releasing)
		loaded.Release()
	}
	return nil
}

func (t *tasting) exercise(img *image.Image) error {
	if err := t.prepareTLS(img); err != nil {
		return err
	}
	if err := t.server.Taste(t.tenant, func() { t.progress.step(serving) }); err != nil {
		return err
	}
	if err := t.visitDomains(img, img.DomainsLength()); err != nil {
		return err
	}
	return t.visitRoutes(img)
}

// prepareTLS builds the configuration of the first domain that has each key pair.
func (t *tasting) prepareTLS(img *image.Image) error {
	seen := make([]bool, img.KeyPairsLength())
	var domain fb.Domain
	for i := range img.DomainsLength() {
		img.Domains(&domain, i)
		novel := false
		for j := range domain.KeyPairsLength() {
			pair := domain.KeyPairs(j)
			novel, seen[pair] = novel || !seen[pair], true
		}
		if !novel {
			continue
		}
		t.progress.step(preparingTLS)
		if err := t.server.PrepareTLS(t.tenant, domain.Host()); err != nil {
			return fmt.Errorf("the certificate of %s cannot be loaded: %w", domain.Host(), err)
		}
	}
	return nil
}

// visitDomains asks each of the first domains for its root.
func (t *tasting) visitDomains(img *image.Image, count int) error {
	var domain fb.Domain
	for i := range min(count, img.DomainsLength()) {
		img.Domains(&domain, i)
		t.progress.step(serving)
		if err := t.customer.get(authority(domain.Host()), []byte("/"), domain.KeyPairsLength() > 0); err != nil {
			return err
		}
	}
	return nil
}

// visitRoutes visits every path of every route. Those for all domains are visited
// on the domain that has the fewest of its own to hide them. A tenant with no
// domain can get no request.
func (t *tasting) visitRoutes(img *image.Image) error {
	var domain, plainest fb.Domain
	for i := range img.DomainsLength() {
		img.Domains(&domain, i)
		if i == 0 || domain.PatternsLength() < plainest.PatternsLength() {
			plainest = domain
		}
		if err := t.visitPatterns(&domain, domain.PatternsLength(), domain.Patterns); err != nil {
			return err
		}
	}
	if img.DomainsLength() == 0 {
		return nil
	}
	return t.visitPatterns(&plainest, img.PatternsLength(), img.Patterns)
}

func (t *tasting) visitPatterns(domain *fb.Domain, count int, at func(*fb.Pattern, int) bool) (err error) {
	var pattern fb.Pattern
	for i := 0; i < count && err == nil; i++ {
		at(&pattern, i)
		t.progress.step(serving)
		err = t.customer.visit(authority(domain.Host()), &pattern)
	}
	return err
}

// Find implements edge.Directory.
func (t *tasting) Find([]byte) (*edge.Tenant, *message.Failure) { return t.tenant, nil }

// Relay implements edge.Directory. Find leaves nothing to relay.
func (*tasting) Relay([]byte, message.Peer) (*sock.Conn, error) { return nil, errors.ErrUnsupported }

// HandBack implements edge.Directory. A taster has no connections.
func (*tasting) HandBack(*sock.Conn, []byte, message.Peer, []byte) {}
