package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

type controlCommand struct {
	Data     string        `default:"./bulkhead-data" placeholder:"DIR" help:"Where control's files are kept (default ${default})."`
	Admin    listenAddress `default:"127.0.0.1:8070" placeholder:"ADDR" help:"Where to serve the API, the feed and metrics (default ${default})."`
	Resolver string        `placeholder:"IP[:PORT]" help:"The DNS server for checking domains (default: the system's)."`
	controlFlags
}

// controlFlags are those of `control` and `run`. Under `run` they travel as JSON
// that every child can read, so the database's URL takes another way.
type controlFlags struct {
	Database string        `json:"-" placeholder:"URL" help:"A postgres:// URL (default: SQLite under --data). Give one that has a password as BULKHEAD_DATABASE."`
	KeyFile  string        `placeholder:"FILE" help:"The key that encrypts private keys in control's store (default DATA/secret.key)."`
	Bake     time.Duration `default:"10s" placeholder:"DURATION" help:"How long a change stays in each stage but the last (default ${default})."`
	Soak     time.Duration `default:"10m" placeholder:"DURATION" help:"How long a change must serve requests to become last known good (default ${default})."`
	TLSCert  string        `name:"tls-cert" placeholder:"FILE" help:"The admin address's certificate (default: one under the root in DATA/control-ca.pem)."`
	TLSKey   string        `name:"tls-key" placeholder:"FILE" help:"The private key of --tls-cert."`
	TLSNames []string      `name:"tls-name" placeholder:"NAME" help:"Hosts or IP addresses for the default certificate, besides this machine's own."`
	backupFlags
	webhookFlags
	acmeFlags
	domainFlags
}

// Validate is called by kong, which reports its errors as wrong usage.
func (c *controlCommand) Validate() error {
	if c.Admin == "" {
		return errors.New("--admin needs an address, such as 127.0.0.1:8070")
	}
	var err error
	c.dnsServer, err = (&nodeFlags{Resolver: c.Resolver}).resolver()
	return cmp.Or(err, c.check())
}

func (c *controlFlags) check() error {
	switch scheme, _, isURL := strings.Cut(c.Database, "://"); {
	case c.Database != "" && (!isURL || scheme != "postgres" && scheme != "postgresql"):
		return errors.New("--database is not a PostgreSQL URL; write postgres://USER@HOST/NAME, or leave it out for SQLite")
	case c.Bake < 0 || c.Soak < 0:
		return errors.New("--bake and --soak cannot be negative")
	case (c.TLSCert == "") != (c.TLSKey == ""):
		return errors.New("--tls-cert and --tls-key go together; give both, or neither for a certificate that control makes")
	case c.TLSCert != "" && len(c.TLSNames) > 0:
		return errors.New("--tls-name is for the certificate that control makes; leave out either it or --tls-cert")
	}
	for _, name := range c.TLSNames {
		if certifiable(name) == "" {
			return fmt.Errorf("--tls-name %q is neither a host nor an IP address; write one such as control.example.com", name)
		}
	}
	_, err := c.domainOptions()
	return cmp.Or(err, c.adoptACME(), c.adopt())
}

// certifiable returns a host or an IP address as a certificate has it, or else "".
func certifiable(name string) string {
	if net.ParseIP(name) != nil {
		return name
	}
	if host, err := tenant.CanonicalHost(name); err == nil {
		return host
	}
	return ""
}
