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
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/egress"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// maxAddresses is how many of a host's are tried, and maxReplyBytes how much is read from each.
	maxAddresses  = 8
	maxReplyBytes = 16 << 10
	lookupTimeout = 5 * time.Second
)

// metadata holds the clouds' services that are not link-local.
var metadata = []netip.Addr{netip.AddrFrom4([4]byte{168, 63, 129, 16}), netip.AddrFrom4([4]byte{100, 100, 100, 200})}

// Prover answers challenges, and foresees whether a CA would see the answer.
type Prover struct {
	Options
	Resolver Resolver
	// Publish returns once the nodes answer challenges, which withdraw ends.
	Publish func(context.Context, ...wire.Challenge) (withdraw func(), err error)
	// Edges returns the addresses that nodes say they have.
	Edges func(context.Context) []netip.Addr
}

// Present has a challenge answered until withdraw is called.
func (p *Prover) Present(ctx context.Context, host string, challenge Challenge) (withdraw func(), err error) {
	if challenge.Type != DNS01 {
		return p.Publish(ctx, wire.Challenge{Host: host, Type: challenge.Type, Token: challenge.Token, Answer: challenge.Answer})
	}
	name, err := p.Resolver.RecordName(ctx, host)
	if err != nil {
		return nil, err
	}
	withdraw = func() { p.removeRecord(ctx, name, challenge.Answer) }
	if err := p.DNS.Add(ctx, p.Resolver, name, challenge.Answer); err != nil {
		withdraw()
		return nil, err
	}
	return withdraw, nil
}

// Sweep removes a TXT value that a process which has ended may have left.
func (p *Prover) Sweep(ctx context.Context, host, value string) {
	if name, err := p.Resolver.RecordName(ctx, host); err == nil && p.DNS != nil {
		p.removeRecord(ctx, name, value)
	}
}

func (p *Prover) removeRecord(ctx context.Context, name, value string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lookupTimeout)
	defer cancel()
	_ = p.DNS.Remove(ctx, name, value) // One that stays does no harm.
}

// Check returns the first of some types of challenge that a CA would find answered for a host.
// It asks no CA. Each of the host's addresses has patience to answer.
func (p *Prover) Check(ctx context.Context, host string, types []string, patience time.Duration) (kind string, err error) {
	if p.Unchecked {
		return types[0], nil
	}
	if types[0] == DNS01 {
		if err = p.checkRecord(ctx, host); err == nil {
			return DNS01, nil
		}
	}
	others := slices.DeleteFunc(slices.Clone(types), func(kind string) bool { return kind == DNS01 })
	if len(others) == 0 {
		return "", err
	}
	if kind, err = p.checkAddresses(ctx, host, others, patience); err != nil && slices.Index(types, DNS01) > 0 && p.checkRecord(ctx, host) == nil {
		return DNS01, nil
	}
	return kind, err
}

// checkRecord removes a value that is not there, which shows that one could be added.
func (p *Prover) checkRecord(ctx context.Context, host string) error {
	name, err := p.Resolver.RecordName(ctx, host)
	if err != nil {
		return fail(Elsewhere, "%v; check the domain's name servers", err)
	}
	if err = p.DNS.Remove(ctx, name, rand.Text()); errors.Is(err, ErrForeignZone) {
		return fail(Elsewhere, "%v; make _acme-challenge.%s a CNAME to a name in one", err, strings.TrimPrefix(host, "*."))
	}
	return err
}

func (p *Prover) checkAddresses(ctx context.Context, host string, types []string, patience time.Duration) (string, error) {
	lookup, cancel := context.WithTimeout(ctx, min(patience, lookupTimeout))
	addresses, err := p.Resolver.Addresses(lookup, host)
	cancel()
	if err != nil {
		return "", fail(Elsewhere, "cannot look up %s: %v; check the domain's name servers", host, err)
	}
	if len(addresses) == 0 {
		return "", fail(Elsewhere, "%s has no address in DNS; point it at the edge", host)
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	addresses = slices.Compact(addresses)
	addresses = addresses[:min(len(addresses), maxAddresses)]
	resolves := fmt.Sprintf("%s resolves to %s", host, strings.ReplaceAll(strings.Trim(fmt.Sprint(addresses), "[]"), " ", ", "))
	if slices.ContainsFunc(addresses, forbidden) {
		return "", fail(Elsewhere, "%s, where no edge can be; point it at the edge", resolves)
	}
	var unreached, tried []string
	for _, kind := range types {
		ports := p.ports(kind)
		best, err := p.try(ctx, host, kind, addresses, patience)
		if err != nil || best == edgeAnswers {
			return kind, err
		}
		if tried = append(tried, fmt.Sprint(ports[len(ports)-1])); best == nothingAnswers {
			unreached = append(unreached, kind)
		}
	}
	// Control may be unable to reach the nodes' own addresses, as behind NAT.
	if len(unreached) > 0 {
		edges := p.Edges(ctx)
		if !slices.ContainsFunc(addresses, func(address netip.Addr) bool { return !slices.Contains(edges, address) }) {
			return unreached[0], nil
		}
	}
	return "", fail(Elsewhere, "%s, where this edge does not answer on port %s; point it at the edge alone", resolves, strings.Join(tried, " or "))
}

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
func (p *Prover) try(ctx context.Context, host, kind string, addresses []netip.Addr, patience time.Duration) (overall reply, err error) {
	challenge := Challenge{Type: kind, Token: rand.Text()}
	challenge.Answer = challenge.Token + "." + rand.Text()
	withdraw, err := p.Present(ctx, host, challenge)
	if err != nil {
		return 0, err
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
			return edgeAnswers, nil
		}
		overall = cmp.Or(overall, slices.Max(replies))
	}
	return overall, nil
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
