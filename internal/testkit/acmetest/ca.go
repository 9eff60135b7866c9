// Package acmetest runs an ACME certificate authority (Pebble) and a name server in this
// process, for tests and benchmarks. Both listen on loopback, and the authority resolves
// names through that name server alone. The product never imports it.
package acmetest

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"math/big"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/letsencrypt/pebble/v2/ca"
	"github.com/letsencrypt/pebble/v2/db"
	"github.com/letsencrypt/pebble/v2/va"
	"github.com/letsencrypt/pebble/v2/wfe"
)

// Options describe an authority.
type Options struct {
	// DNS resolves the names that are validated. Nil starts one, which Close stops.
	DNS *DNS
	// HTTPPort and TLSPort are where HTTP-01 and TLS-ALPN-01 are validated. With zero,
	// that kind of challenge fails.
	HTTPPort, TLSPort int
	// EAB demands external account binding.
	EAB bool
	// Lifetime is that of certificates, in whole seconds; zero means 90 days.
	Lifetime time.Duration
	// BadNonces and ReuseAuthorizations are the percentages of good nonces that are
	// refused, and of valid authorizations that a new order takes over.
	BadNonces, ReuseAuthorizations int
	// Log takes Pebble's log; nil discards it.
	Log io.Writer
}

// CA is a running authority.
type CA struct {
	// Directory is the URL of its directory, on HTTPS.
	Directory string
	// DirectoryPEM is the certificate to trust in order to reach Directory. Client trusts it.
	DirectoryPEM string
	Client       *http.Client
	// RootPEM and Roots hold the root of the certificates that it issues.
	RootPEM string
	Roots   *x509.CertPool
	// EABKeyID and EABKey, in base64url, bind an account.
	EABKeyID, EABKey string
	DNS              *DNS

	server  *httptest.Server
	store   *db.MemoryStore
	pebble  http.Handler
	ownsDNS bool

	mu       sync.Mutex
	hook     Hook
	orders   map[string]int
	requests map[Step]int
}

// environment is held while Pebble reads its settings, which it takes only from there.
var environment sync.Mutex

// Start starts an authority that validates at once, with none of Pebble's random sleeps.
func Start(options Options) (*CA, error) {
	c := &CA{
		DNS: options.DNS, ownsDNS: options.DNS == nil, store: db.NewMemoryStore(), Roots: x509.NewCertPool(),
		EABKeyID: "account-1", EABKey: base64.RawURLEncoding.EncodeToString([]byte(rand.Text() + rand.Text())),
		orders: map[string]int{}, requests: map[Step]int{},
	}
	environment.Lock()
	defer environment.Unlock()
	err := errors.Join(
		c.store.AddExternalAccountKeyByID(c.EABKeyID, c.EABKey),
		os.Setenv("PEBBLE_VA_NOSLEEP", "1"),
		os.Setenv("PEBBLE_VA_ALWAYS_VALID", "0"),
		os.Setenv("PEBBLE_WFE_NONCEREJECT", strconv.Itoa(options.BadNonces)),
		os.Setenv("PEBBLE_AUTHZREUSE", strconv.Itoa(options.ReuseAuthorizations)))
	if err == nil && c.ownsDNS {
		c.DNS, err = StartDNS()
	}
	if err != nil {
		return nil, err
	}
	logger := log.New(io.Discard, "pebble: ", log.Lmicroseconds)
	if options.Log != nil {
		logger.SetOutput(options.Log)
	}
	profiles := map[string]ca.Profile{"default": {ValidityPeriod: uint64(options.Lifetime / time.Second)}}
	issuer := ca.New(logger, c.store, "", "ecdsa", 0, 1, profiles)
	validator := va.New(logger, options.HTTPPort, options.TLSPort, false, c.DNS.Addr, c.store)
	front := wfe.New(logger, c.store, validator, issuer, []string{"pebble.test"}, false, options.EAB, 0, 0)
	c.pebble = front.Handler()
	c.RootPEM = string(issuer.GetRootCert(0).PEM())
	c.Roots.AddCert(issuer.GetRootCert(0).Cert)

	c.server = httptest.NewUnstartedServer(http.HandlerFunc(c.serve))
	c.server.Config.ErrorLog = logger
	c.server.StartTLS()
	c.Directory, c.Client = c.server.URL+wfe.DirectoryPath, c.server.Client()
	c.DirectoryPEM = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.server.Certificate().Raw}))
	return c, nil
}

// Close stops the authority. It waits for no request, since Pebble can deadlock.
func (c *CA) Close() {
	_ = c.server.Config.Close()
	c.Client.CloseIdleConnections()
	if c.ownsDNS {
		c.DNS.Close()
	}
}

// SetRenewalWindow sets what ARI answers for the certificate with this serial number.
// Pebble adds a Retry-After of six hours; a Hook can answer otherwise.
func (c *CA) SetRenewalWindow(serial *big.Int, start, end time.Time) error {
	return c.store.SetARIResponse(serial, renewalWindow(start, end))
}

func renewalWindow(start, end time.Time) string {
	return fmt.Sprintf(`{"suggestedWindow":{"start":%q,"end":%q}}`,
		start.UTC().Format(time.RFC3339), end.UTC().Format(time.RFC3339))
}
