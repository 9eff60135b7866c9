package cli

import (
	"cmp"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/mail"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/acme"
	"github.com/bulkhead/bulkhead/internal/control/acme/schedule"
)

// These take secrets to the control process, which alone is given Bulkhead's variables.
const (
	eabVariable         = "BULKHEAD_ACME_EAB_KEY"
	fallbackEABVariable = "BULKHEAD_ACME_FALLBACK_EAB_KEY"
	tsigVariable        = "BULKHEAD_ACME_DNS_SECRET"
)

// acmeFlags have no defaults of kong's, since a supervisor of an earlier release leaves them all zero.
type acmeFlags struct {
	ACMEEmail  string      `name:"acme-email" group:"Certificates" placeholder:"ADDRESS" help:"The contact for CAs. It or --acme-directory turns ACME on, and accepts the terms of the CA, which is Let's Encrypt by default."`
	Issuer     issuerFlags `embed:"" group:"Certificates" prefix:"acme-" set:"which=the CA"`
	Fallback   issuerFlags `embed:"" group:"Certificates" prefix:"acme-fallback-" set:"which=the fallback CA"`
	Challenges []string    `name:"acme-challenges" group:"Certificates" placeholder:"TYPE" complete:"http-01|tls-alpn-01|dns-01" help:"Which of http-01, tls-alpn-01 and dns-01 to use, in order (default: all that can be)."`
	HTTPPort   uint16      `name:"acme-http-port" group:"Certificates" placeholder:"PORT" help:"Where the CA reaches the edge for HTTP-01 (default 80)."`
	TLSPort    uint16      `name:"acme-tls-port" aliases:"acme-https-port" group:"Certificates" placeholder:"PORT" help:"Where the CA reaches the edge for TLS-ALPN-01 (default 443)."`
	Precheck   string      `name:"acme-precheck" group:"Certificates" placeholder:"on|off" help:"Whether a domain must be seen to point here before it is ordered (default on)."`

	DNSServer     string        `name:"acme-dns-server" group:"Certificates" placeholder:"HOST[:PORT]" help:"The DNS server that takes RFC 2136 updates, for DNS-01 and wildcards."`
	DNSKey        string        `name:"acme-dns-key" group:"Certificates" placeholder:"NAME" help:"The name of the TSIG key that signs them."`
	DNSAlgorithm  string        `name:"acme-dns-algorithm" group:"Certificates" placeholder:"NAME" help:"Its algorithm (default hmac-sha256)."`
	DNSSecret     string        `name:"acme-dns-secret" json:"-" group:"Certificates" placeholder:"BASE64" help:"Its secret. Best given in the environment, or in a file."`
	DNSSecretFile string        `name:"acme-dns-secret-file" group:"Certificates" placeholder:"FILE" help:"A file that holds that secret."`
	DNSDelay      time.Duration `name:"acme-dns-delay" group:"Certificates" placeholder:"DURATION" help:"How much longer to wait once the zone's servers have a record."`

	// ownHTTP and ownHTTPS are the ports of the node of `run`.
	ownHTTP, ownHTTPS uint16
}

type issuerFlags struct {
	Directory  string `placeholder:"URL" help:"The ACME directory of ${which}."`
	CA         string `name:"ca" placeholder:"FILE" help:"Further roots to trust for the directory of ${which}."`
	EABKeyID   string `name:"eab-kid" placeholder:"ID" help:"The key ID for external account binding at ${which}."`
	EABKey     string `name:"eab-key" json:"-" placeholder:"BASE64" help:"The MAC key for that ID. Best given in the environment, or in a file."`
	EABKeyFile string `name:"eab-key-file" placeholder:"FILE" help:"A file that holds that key."`
	Profile    string `placeholder:"NAME" help:"The certificate profile to ask ${which} for, such as shortlived."`
	Rate       string `placeholder:"N/PERIOD" help:"The most orders to place with ${which} (default: 300/3h for Let's Encrypt, else off)."`
	DomainRate string `placeholder:"N/PERIOD" help:"The most new hosts under one registered domain (default: 50/7d for Let's Encrypt, else off)."`
}

// adoptACME checks the flags, and puts their secrets where control looks for them.
func (f *acmeFlags) adoptACME() error {
	secrets := map[string]string{eabVariable: f.Issuer.EABKey, fallbackEABVariable: f.Fallback.EABKey, tsigVariable: f.DNSSecret}
	if _, err := f.acmeOptions(func(name string) string { return secrets[name] }); err != nil {
		return err
	}
	for name, secret := range secrets {
		if secret != "" {
			if err := os.Setenv(name, secret); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *acmeFlags) acmeOptions(secret func(variable string) string) (options acme.Options, err error) {
	if f.ACMEEmail == "" && f.Issuer.Directory == "" {
		// A secret alone may be in the environment for another day.
		if f.Issuer != (issuerFlags{EABKey: f.Issuer.EABKey}) || f.Fallback != (issuerFlags{EABKey: f.Fallback.EABKey}) || f.DNSServer != "" {
			err = errors.New("ACME is off, so its other flags do nothing; give --acme-email or --acme-directory too")
		}
		return options, err
	}
	if parsed, err := mail.ParseAddress(f.ACMEEmail); f.ACMEEmail != "" && (err != nil || parsed.Address != f.ACMEEmail) {
		return options, errors.New("--acme-email is not an address; write one such as ops@example.com")
	}
	issuer, err := f.Issuer.issuer("--acme-", f.ACMEEmail, secret(eabVariable))
	if options.Issuers = append(options.Issuers, issuer); err != nil {
		return options, err
	}
	if f.Fallback.Directory != "" {
		fallback, err := f.Fallback.issuer("--acme-fallback-", f.ACMEEmail, secret(fallbackEABVariable))
		if err != nil {
			return options, err
		}
		if fallback.Directory == issuer.Directory {
			return options, errors.New("--acme-fallback-directory is the first CA's; name another CA, or leave it out")
		}
		if fallback.Roots == nil {
			fallback.Roots = issuer.Roots
		}
		options.Issuers = append(options.Issuers, fallback)
	} else if f.Fallback != (issuerFlags{}) {
		return options, errors.New("there is no fallback CA for the --acme-fallback flags; give --acme-fallback-directory too")
	}
	if options.DNS, err = f.dnsProvider(secret(tsigVariable)); err != nil {
		return options, err
	}
	for _, kind := range f.Challenges {
		switch kind = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(kind)), "-01") + "-01"; {
		case kind != acme.HTTP01 && kind != acme.TLSALPN01 && kind != acme.DNS01:
			return options, errors.New("--acme-challenges has an unknown type; choose among http-01, tls-alpn-01 and dns-01")
		case !slices.Contains(options.Challenges, kind):
			options.Challenges = append(options.Challenges, kind)
		}
	}
	if options.Unchecked = f.Precheck == "off" || f.Precheck == "false"; !options.Unchecked && !slices.Contains([]string{"", "on", "true"}, f.Precheck) {
		return options, errors.New("--acme-precheck is neither on nor off; write one of them")
	}
	options.HTTPPorts, options.TLSPorts = edgePorts(f.HTTPPort, 80, f.ownHTTP), edgePorts(f.TLSPort, 443, f.ownHTTPS)
	return options, nil
}

// edgePorts returns the port that was given, or else the standard one and the node's own.
func edgePorts(given, standard, own uint16) []uint16 {
	if given != 0 || own == 0 || own == standard {
		return []uint16{cmp.Or(given, standard)}
	}
	return []uint16{own, standard}
}

func (f *issuerFlags) issuer(prefix, email, macKey string) (issuer acme.Issuer, err error) {
	names := map[string]string{"": acme.LetsEncrypt, "letsencrypt": acme.LetsEncrypt, "letsencrypt-staging": acme.LetsEncryptStaging}
	issuer = acme.Issuer{Directory: cmp.Or(names[f.Directory], f.Directory), Email: email, KeyID: f.EABKeyID, Profile: f.Profile}
	u, err := url.Parse(issuer.Directory)
	if err != nil || u.Hostname() == "" || u.User != nil || u.Scheme != "https" && u.Scheme != "http" {
		return issuer, fmt.Errorf("%sdirectory is not a directory's URL; write one such as %s", prefix, acme.LetsEncrypt)
	}
	if f.CA != "" {
		text, err := os.ReadFile(f.CA)
		if err != nil {
			return issuer, fmt.Errorf("cannot read %sca (%w); name a file of PEM certificates", prefix, err)
		}
		if issuer.Roots, err = x509.SystemCertPool(); err != nil {
			issuer.Roots = x509.NewCertPool()
		}
		if !issuer.Roots.AppendCertsFromPEM(text) {
			return issuer, fmt.Errorf("%s holds no certificate; give %sca a file of PEM certificates", f.CA, prefix)
		}
	}
	if issuer.MACKey, err = readSecret(prefix+"eab-key", macKey, f.EABKeyFile); err != nil {
		return issuer, err
	}
	if (issuer.KeyID == "") != (issuer.MACKey == nil) {
		return issuer, fmt.Errorf("%[1]seab-kid and %[1]seab-key go together; give both, or neither", prefix)
	}
	if known, _ := url.Parse(acme.LetsEncrypt); strings.EqualFold(u.Hostname(), known.Host) {
		issuer.Limits = schedule.LetsEncrypt()
	}
	return issuer, cmp.Or(readRate(prefix+"rate", f.Rate, &issuer.Limits.Orders), readRate(prefix+"domain-rate", f.DomainRate, &issuer.Limits.Domain))
}

func readRate(flag, text string, rate *schedule.Rate) (err error) {
	if text == "" {
		return nil
	}
	if *rate, err = schedule.ParseRate(text); err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	return nil
}

// readSecret decodes a flag's value, or its file's, from any kind of base64. It returns nil for neither.
func readSecret(flag, text, file string) ([]byte, error) {
	switch {
	case text != "" && file != "":
		return nil, fmt.Errorf("%[1]s and %[1]s-file are both given; leave one out", flag)
	case file != "":
		content, err := os.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("cannot read %s-file (%w); name a file that holds the secret", flag, err)
		}
		text = string(content)
	case text == "":
		return nil, nil
	}
	secret, err := base64.RawURLEncoding.DecodeString(strings.NewReplacer("+", "-", "/", "_", "=", "").Replace(strings.TrimSpace(text)))
	if err != nil || len(secret) == 0 {
		return nil, fmt.Errorf("%s is not in base64; give it as it was given to you", flag)
	}
	return secret, nil
}

func (f *acmeFlags) dnsProvider(text string) (acme.DNSProvider, error) {
	secret, err := readSecret("--acme-dns-secret", text, f.DNSSecretFile)
	algorithm := "hmac-" + strings.Trim(strings.TrimPrefix(strings.ToLower(cmp.Or(f.DNSAlgorithm, "sha256")), "hmac-"), ".") + "."
	switch {
	case err != nil:
		return nil, err
	case (f.DNSKey == "") != (secret == nil):
		return nil, errors.New("--acme-dns-key and --acme-dns-secret go together; give both, or neither for updates that are not signed")
	case f.DNSServer == "" && f.DNSKey != "":
		return nil, errors.New("--acme-dns-key has no server to update; give --acme-dns-server too")
	case f.DNSServer == "":
		return nil, nil
	case !slices.Contains([]string{"hmac-sha1.", "hmac-sha224.", "hmac-sha256.", "hmac-sha384.", "hmac-sha512."}, algorithm):
		return nil, errors.New("--acme-dns-algorithm is unknown; choose hmac-sha1, hmac-sha224, hmac-sha256, hmac-sha384 or hmac-sha512")
	case f.DNSDelay < 0 || f.DNSDelay > 5*time.Minute:
		return nil, errors.New("--acme-dns-delay must be from 0s to 5m")
	}
	host, port, err := net.SplitHostPort(f.DNSServer)
	if err != nil {
		host, port = strings.Trim(f.DNSServer, "[]"), "53"
	}
	if _, err := net.LookupPort("tcp", port); err != nil || certifiable(host) == "" {
		return nil, errors.New("--acme-dns-server is not an address; write one such as ns1.example.com or 192.0.2.53:53")
	}
	provider := &acme.RFC2136{Server: net.JoinHostPort(host, port), Algorithm: algorithm, Secret: base64.StdEncoding.EncodeToString(secret), Delay: f.DNSDelay}
	if f.DNSKey != "" {
		provider.Key = strings.ToLower(strings.TrimSuffix(f.DNSKey, ".")) + "."
	}
	return provider, nil
}
