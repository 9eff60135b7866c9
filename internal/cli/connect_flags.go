package cli

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bulkhead/bulkhead/internal/tunnel"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// maxTunnelTokenBytes is several times the length of any token.
const maxTunnelTokenBytes = 256

func (c *connectCommand) token() (string, error) {
	const fix = "make one with `bulkhead token create --tenant TENANT --tunnel NAME`"
	token, source := os.Getenv("BULKHEAD_TOKEN"), "BULKHEAD_TOKEN"
	if c.TokenFile != "" {
		text, err := readShortText(c.TokenFile)
		if err != nil {
			return "", fmt.Errorf("cannot read --token-file: %w", err)
		}
		token, source = text, c.TokenFile
	}
	switch token = strings.TrimSpace(token); {
	case token == "" && c.TokenFile == "":
		return "", errors.New("there is no token; " + fix + ", and give it in BULKHEAD_TOKEN or --token-file")
	case token == "":
		return "", fmt.Errorf("%s is empty, and should hold a token; %s", source, fix)
	case len(token) > maxTunnelTokenBytes || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return "", fmt.Errorf("%s holds more than a token; give the token alone, which begins with %s", source, wire.TokenPrefix)
	}
	return token, nil
}

// readShortText reads the start of a file, which may be in UTF-16, as PowerShell writes it.
func readShortText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(file, 4<<10), unicode.BOMOverride(transform.Nop)))
	return string(text), err
}

func (c *connectCommand) origin() (*tunnel.Origin, error) {
	var roots *x509.CertPool
	if c.OriginCA != "" {
		text, err := os.ReadFile(c.OriginCA)
		if err != nil {
			return nil, fmt.Errorf("cannot read --origin-ca: %w", err)
		}
		if roots = x509.NewCertPool(); !roots.AppendCertsFromPEM([]byte(strings.TrimPrefix(string(text), "\uFEFF"))) {
			return nil, fmt.Errorf("%s holds no PEM certificate; give --origin-ca the origin's certificate, or its root", c.OriginCA)
		}
	}
	origin, err := tunnel.ParseOrigin(c.Origin, roots, c.OriginName)
	if err != nil {
		return nil, fmt.Errorf("--origin: %w", err)
	}
	return origin, nil
}

// controls returns their URLs and their hosts. Whoever could forge the list of nodes
// would be let through to the origin, so it needs TLS as the feed does.
func (c *connectCommand) controls() (urls, hosts []string, err error) {
	for address := range strings.SplitSeq(string(c.Control), ",") {
		if _, err := wire.NewClient(address, ""); err != nil {
			return nil, nil, fmt.Errorf("--control: %w", err)
		}
		base, err := wire.FeedURL(address)
		if err != nil {
			return nil, nil, fmt.Errorf("--control: the token and the nodes' keys need TLS, and plain HTTP is for loopback only; use https://, and give --ca a copy of %s from control's data folder", wire.RootFile)
		}
		urls = append(urls, base)
		if parsed, err := url.Parse(base); err == nil && !slices.Contains(hosts, parsed.Hostname()) {
			hosts = append(hosts, parsed.Hostname())
		}
	}
	return urls, hosts, nil
}

// nodeAddress is NAME=HOST or NAME=HOST:PORT.
type nodeAddress struct{ name, address string }

func (n *nodeAddress) UnmarshalText(text []byte) error {
	n.name, n.address, _ = strings.Cut(strings.TrimSpace(string(text)), "=")
	host, port, err := net.SplitHostPort(n.address)
	if err != nil {
		host, port = strings.Trim(n.address, "[]"), "443"
	}
	_, notIP := netip.ParseAddr(host)
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || n.name == "" || host == "" || notIP != nil && strings.ContainsAny(host, ":/ ") {
		return fmt.Errorf("%q is not a node and its address; write one such as ams-1=192.0.2.7:443", text)
	}
	return nil
}
