package acme

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509/pkix"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/egress"
)

const (
	// maxAddresses is how many of a host's are tried, and maxReplyBytes how much is read from each.
	maxAddresses  = 8
	maxReplyBytes = 16 << 10
	lookupTimeout = 5 * time.Second
	confirmWithin = 10 * time.Second
)

// metadata holds the clouds' services that are not link-local.
var metadata = []netip.Addr{netip.AddrFrom4([4]byte{168, 63, 129, 16}), netip.AddrFrom4([4]byte{100, 100, 100, 200})}

func forbidden(address netip.Addr) bool {
	return egress.Policy{}.Check(address) != nil || slices.Contains(metadata, egress.Carried(address))
}

func (p *Prover) ports(kind string) []uint16 {
	ports, standard := p.HTTPPorts, uint16(80)
	if kind == TLSALPN01 {
		ports, standard = p.TLSPorts, 443
	}
	if len(ports) == 0 {
		return []uint16{standard}
	}
	return ports
}

// reply is who answers at an address. Of several addresses the greatest counts, since a CA may choose
// any that answers.
type reply int

const (
	nothingAnswers reply = iota
	edgeAnswers
	anotherAnswers
)

// try publishes a challenge that no CA has set, and looks for its answer as a CA would.
func (p *Prover) try(ctx context.Context, host, kind string, addresses []netip.Addr, patience time.Duration) (overall reply, seen netip.AddrPort, err error) {
	challenge := Challenge{Type: kind, Token: rand.Text()}
	challenge.Answer = challenge.Token + "." + rand.Text()
	withdraw, err := p.Present(ctx, host, challenge)
	if err != nil {
		return 0, seen, err
	}
	defer withdraw()
	for _, port := range p.ports(kind) {
		var (
			replies = make([]reply, len(addresses))
			group   sync.WaitGroup
		)
		for i, address := range addresses {
			group.Go(func() { replies[i] = visit(ctx, netip.AddrPortFrom(address, port), host, challenge, patience) })
		}
		group.Wait()
		if slices.Max(replies) == edgeAnswers {
			return edgeAnswers, netip.AddrPortFrom(addresses[slices.Index(replies, edgeAnswers)], port), nil
		}
		overall = cmp.Or(overall, slices.Max(replies))
	}
	return overall, seen, nil
}

func visit(ctx context.Context, address netip.AddrPort, host string, challenge Challenge, patience time.Duration) reply {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address.String())
	if err != nil {
		return nothingAnswers
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	shows := showsToken
	if challenge.Type == TLSALPN01 {
		shows = showsCertificate
	}
	if shows(conn, host, challenge) {
		return edgeAnswers
	}
	return anotherAnswers
}

func showsToken(conn net.Conn, host string, challenge Challenge) bool {
	_, err := fmt.Fprintf(conn, "GET /.well-known/acme-challenge/%s HTTP/1.1\r\nHost: %s\r\nUser-Agent: %s\r\nConnection: close\r\n\r\n", challenge.Token, host, userAgent)
	if err != nil {
		return false
	}
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxReplyBytes)), nil)
	if err != nil {
		return false
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode == http.StatusOK && string(bytes.TrimSpace(body)) == challenge.Answer
}

func showsCertificate(conn net.Conn, host string, challenge Challenge) bool {
	//nolint:gosec // The certificate signs itself, and holds a secret's digest.
	client := tls.Client(conn, &tls.Config{ServerName: host, NextProtos: []string{"acme-tls/1"}, InsecureSkipVerify: true})
	if client.Handshake() != nil {
		return false
	}
	digest := sha256.Sum256([]byte(challenge.Answer))
	return slices.ContainsFunc(client.ConnectionState().PeerCertificates[0].Extensions, func(extension pkix.Extension) bool {
		return bytes.HasSuffix(extension.Value, digest[:])
	})
}
