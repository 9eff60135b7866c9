package edge

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"sync"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/egress"
	"github.com/bulkhead/bulkhead/internal/edge/origin"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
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
	// onRelease, if not nil, ends what Start began.
	onRelease func()
	faults
	labels
	allowance
	plans
	tenantCache

	// Keys are parsed when a handshake first needs them.
	mu      sync.Mutex
	pairs   map[uint32]tls.Certificate
	configs map[int]*serverConfig // by domain
}

type serverConfig struct {
	tls   *tls.Config
	epoch uint32
}

// Load builds the parts of a tenant that must be Go objects.
func Load(img *image.Image, network *origin.Network) (*Tenant, error) {
	t := &Tenant{name: string(img.Name()), image: img, network: network}
	t.packed, t.limits = board.NewName(t.name), limitsOf(img)
	policy := egress.Policy{Restricted: img.Restricted(), Granted: img.Granted()}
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
func (t *Tenant) tlsConfig(host []byte, tickets *board.TicketSecrets) (*tls.Config, error) {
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
		config = &serverConfig{tls: &tls.Config{
			Certificates: certificates,
			MinVersion:   tls.VersionTLS12,
			CipherSuites: forwardSecretSuites,
			NextProtos:   protocols,
			// Small first records would cost a system call for each 1,400 bytes.
			DynamicRecordSizingDisabled: true,
		}}
		t.configs[index] = config
	}
	if epoch := tickets.Epoch(); config.epoch != epoch {
		config.epoch = epoch
		config.tls.SetSessionTicketKeys(t.ticketKeys(tickets.Secrets(epoch), config.tls.Certificates))
	}
	return config.tls, nil
}

var (
	protocols = []string{"h2", "http/1.1", "http/1.0"}
	// forwardSecretSuites are those of TLS 1.2 that HTTP/2 allows.
	forwardSecretSuites = []uint16{
		tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
		tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,
		tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256, tls.TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256,
	}
)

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
// no ticket of another tenant or of a certificate since replaced.
func (t *Tenant) ticketKeys(secrets [2][32]byte, certificates []tls.Certificate) [][32]byte {
	keys := make([][32]byte, len(secrets))
	for i, secret := range secrets {
		mac := hmac.New(sha256.New, secret[:])
		mac.Write([]byte(t.name + "\x00"))
		for _, certificate := range certificates {
			mac.Write(certificate.Certificate[0])
		}
		keys[i] = [32]byte(mac.Sum(nil))
	}
	return keys
}
