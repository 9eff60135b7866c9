package edge

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/egress"
	"github.com/bulkhead/bulkhead/internal/edge/origin"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tally"
)

// Tenant is one version of a tenant, loaded. A request keeps the Tenant that it
// began with, even past Release, so only the collector frees it.
type Tenant struct {
	name   string
	packed board.Name
	image  *image.Image
	groups []*origin.Group
	// network is nil in a tenant that is sealed.
	network *origin.Network
	// Pulse, if the owner sets it before the tenant serves, counts its requests.
	Pulse *board.Pulse
	// Grew, if the owner sets it before the tenant serves, is called when Built has risen.
	Grew  func()
	built atomic.Int64
	// sheet is nil unless CountIn has been called.
	sheet *tally.Sheet
	// onRelease, if not nil, ends what Start began.
	onRelease func()
	faults
	labels
	allowance
	plans
	tenantCache
	tenantTails
	// policed says that some domain has a TLS policy.
	policed     bool
	tlsPolicies slots[tlsPolicy]

	// Keys are parsed when a handshake first needs them.
	mu      sync.Mutex
	pairs   map[uint32]tls.Certificate
	configs map[int]*serverConfig // by domain
}

type serverConfig struct {
	tls    *tls.Config
	policy *tlsPolicy
	epoch  uint32
}

// Load builds the parts of a tenant that must be Go objects.
func Load(img *image.Image, network *origin.Network) (*Tenant, error) {
	t := &Tenant{name: string(img.Name()), image: img, network: network, policed: img.TlsPoliciesLength() > 0}
	t.packed, t.limits = board.NewName(t.name), limitsOf(img)
	policy, err := egress.Of(img)
	if err != nil {
		return nil, err
	}
	for i := range img.GroupsLength() {
		var config fb.Group
		img.Groups(&config, i)
		group, err := network.NewGroup(t.name, policy, &config)
		if err != nil {
			return nil, err
		}
		t.groups = append(t.groups, group)
	}
	return t, nil
}

// Start begins what a tenant does in a process that serves it: a worker or a
// taster. It is called once, before the first request. Only with faults allowed
// does a tenant's injected fault take effect.
func (t *Tenant) Start(allowFaults bool) {
	// Connections that an earlier version left open count against new limits at once.
	if ledger := t.network.Ledger(); ledger != nil {
		ledger.Account(t.name).SetLimits(t.limits)
	}
	if allowFaults {
		t.onRelease = injectFault(t.image)
	}
}

// Release ends what Start began, before it returns. It is called once, when the
// tenant is replaced or forgotten. Requests that still hold the tenant finish.
func (t *Tenant) Release() {
	if t.onRelease != nil {
		t.onRelease()
	}
}

// Built returns the bytes that requests have had built from the image, such as compiled rules and parsed CAs.
func (t *Tenant) Built() int { return int(t.built.Load()) }

func (t *Tenant) grow(bytes int) {
	if t.built.Add(int64(bytes)); t.Grew != nil {
		t.Grew()
	}
}

// Probe returns the tenant's probe with this key, or nil.
func (t *Tenant) Probe(key uint64) *origin.Probe {
	for _, group := range t.groups {
		if probe := group.Probe(key); probe != nil {
			return probe
		}
	}
	return nil
}

var errNoCertificate = errors.New("the domain has no certificate")

// tlsConfig returns the configuration for a handshake on one of the tenant's hosts.
func (t *Tenant) tlsConfig(host []byte, tickets *board.TicketSecrets) (*serverConfig, error) {
	var domain fb.Domain
	index := t.image.FindDomain(host, &domain)
	if index < 0 || domain.KeyPairsLength() == 0 {
		return nil, errNoCertificate
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	config := t.configs[index]
	if config == nil {
		certificates, err := t.certificates(&domain)
		if err != nil {
			return nil, err
		}
		config = &serverConfig{policy: t.tlsPolicy(domain.TlsPolicy()), tls: &tls.Config{
			Certificates: certificates,
			NextProtos:   protocols,
			// Small first records would cost a system call for each 1,400 bytes.
			DynamicRecordSizingDisabled: true,
		}}
		if err := config.policy.configure(config.tls); err != nil {
			return nil, err
		}
		t.configs[index] = config
	}
	if epoch := tickets.Epoch(); config.epoch != epoch {
		config.epoch = epoch
		config.tls.SetSessionTicketKeys(t.ticketKeys(tickets.Secrets(epoch), domain.Host(), config))
	}
	return config, nil
}

var protocols = []string{"h2", "http/1.1", "http/1.0"}

func (t *Tenant) certificates(domain *fb.Domain) ([]tls.Certificate, error) {
	if t.pairs == nil {
		t.pairs, t.configs = map[uint32]tls.Certificate{}, map[int]*serverConfig{}
	}
	certificates := make([]tls.Certificate, domain.KeyPairsLength())
	for i := range certificates {
		index := domain.KeyPairs(i)
		if _, parsed := t.pairs[index]; !parsed {
			var pair fb.KeyPair
			t.image.KeyPairs(&pair, int(index))
			certificate, err := image.Certificate(&pair)
			if err != nil {
				return nil, err
			}
			t.pairs[index] = certificate
		}
		certificates[i] = t.pairs[index]
	}
	return certificates, nil
}

// ticketKeys derives keys that every worker of the node agrees on, and that open
// no ticket of another tenant or of a certificate since replaced. Under a TLS policy
// they open none of another domain or policy either.
func (t *Tenant) ticketKeys(secrets [2][32]byte, host []byte, config *serverConfig) [][32]byte {
	keys := make([][32]byte, len(secrets))
	for i, secret := range secrets {
		mac := hmac.New(sha256.New, secret[:])
		mac.Write([]byte(t.name + "\x00"))
		for _, certificate := range config.tls.Certificates {
			mac.Write(certificate.Certificate[0])
		}
		if terms := config.policy.terms; terms != "" {
			mac.Write(append([]byte(terms), host...))
		}
		keys[i] = [32]byte(mac.Sum(nil))
	}
	return keys
}
