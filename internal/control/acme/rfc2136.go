package acme

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/bulkhead/bulkhead/internal/pace"
)

// DNSProvider keeps the TXT records of DNS-01. Names are in lower case, and end in a dot.
type DNSProvider interface {
	// Add puts a value beside any others at a name, and returns once a CA would see it.
	Add(ctx context.Context, resolver Resolver, name, value string) error
	// Remove takes away that one value, if it is there.
	Remove(ctx context.Context, name, value string) error
}

// ErrForeignZone is wrapped by a DNSProvider's error for a name that is not in its keeping.
var ErrForeignZone = errors.New("no zone that control can update")

const (
	recordTTL = 30
	// signatureFudge is how many seconds the two clocks may differ by.
	signatureFudge = 300
	// visibleWithin is how long a zone's other servers are waited for.
	visibleWithin  = 2 * time.Minute
	maxNameServers = 8
)

// RFC2136 is a DNSProvider that sends updates to a zone's primary server.
type RFC2136 struct {
	// Server is HOST:PORT.
	Server string
	// Key names the TSIG key, and is empty for updates that are not signed. It and
	// Algorithm end in a dot, and Secret is in base64.
	Key, Algorithm, Secret string
	// Delay is a further wait, for servers that control cannot see.
	Delay time.Duration
}

// Add implements DNSProvider.
func (p *RFC2136) Add(ctx context.Context, resolver Resolver, name, value string) error {
	zone, err := p.update(ctx, name, value, (*dns.Msg).Insert)
	if err != nil {
		return err
	}
	// The zone's own servers are asked, since a resolver may remember that there was no record.
	waiting := append(p.secondaries(ctx, resolver, zone), p.Server)
	deadline := time.Now().Add(visibleWithin)
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		waiting = slices.DeleteFunc(waiting, func(server string) bool {
			answer, err := query(ctx, server, name, dns.TypeTXT)
			// One that control cannot reach, or that takes no queries, is left to the CA.
			return err != nil || slices.ContainsFunc(answer.Answer, func(record dns.RR) bool {
				text, ok := record.(*dns.TXT)
				return ok && strings.Join(text.Txt, "") == value
			})
		})
		if len(waiting) == 0 {
			pace.Sleep(ctx, p.Delay)
			return ctx.Err()
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("the TXT record at %s has not reached the DNS server %s in %v; check the zone's transfers", name, waiting[0], visibleWithin)
		}
		if !pace.Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

// Remove implements DNSProvider.
func (p *RFC2136) Remove(ctx context.Context, name, value string) error {
	_, err := p.update(ctx, name, value, (*dns.Msg).Remove)
	return err
}

func (p *RFC2136) update(ctx context.Context, name, value string, change func(*dns.Msg, []dns.RR)) (zone string, err error) {
	if zone, err = p.zone(ctx, name); err != nil {
		return "", err
	}
	update := new(dns.Msg).SetUpdate(zone)
	change(update, []dns.RR{&dns.TXT{Hdr: dns.RR_Header{Name: name, Rrtype: dns.TypeTXT, Class: dns.ClassINET, Ttl: recordTTL}, Txt: []string{value}}})
	answer, err := p.exchange(ctx, update)
	switch {
	case err != nil:
		return "", err
	case answer.Rcode == dns.RcodeNotZone:
		return "", fmt.Errorf("%s is in %w", strings.TrimSuffix(name, "."), ErrForeignZone)
	case answer.Rcode != dns.RcodeSuccess:
		return "", fmt.Errorf("the DNS server %s answered %s to an update of %s; let the key update TXT records there",
			p.Server, dns.RcodeToString[answer.Rcode], name)
	}
	return zone, nil
}

// exchange sends a signed message, by TCP or else by UDP.
func (p *RFC2136) exchange(ctx context.Context, message *dns.Msg) (answer *dns.Msg, err error) {
	for _, network := range []string{"tcp", "udp"} {
		client, sent := &dns.Client{Net: network, Timeout: queryTimeout}, message.Copy()
		if p.Key != "" {
			client.TsigSecret = map[string]string{p.Key: p.Secret}
			sent.SetTsig(p.Key, p.Algorithm, signatureFudge, time.Now().Unix())
		}
		if answer, _, err = client.ExchangeContext(ctx, sent, p.Server); answer == nil {
			continue
		}
		if err != nil || answer.Rcode == dns.RcodeNotAuth && message.Opcode == dns.OpcodeUpdate {
			return nil, fmt.Errorf("the DNS server %s does not accept the TSIG key; check its name, algorithm and secret, and both clocks", p.Server)
		}
		return answer, nil
	}
	return nil, fmt.Errorf("the DNS server %s gave no answer; check --acme-dns-server", p.Server)
}

// zone returns the closest zone around a name that the server has an SOA record for.
func (p *RFC2136) zone(ctx context.Context, name string) (string, error) {
	for _, start := range dns.Split(name) {
		question := new(dns.Msg).SetQuestion(name[start:], dns.TypeSOA)
		question.RecursionDesired = false
		answer, err := p.exchange(ctx, question)
		if err != nil {
			return "", err
		}
		for _, record := range slices.Concat(answer.Answer, answer.Ns) {
			if owner := record.Header().Name; record.Header().Rrtype == dns.TypeSOA && dns.IsSubDomain(owner, name) {
				return strings.ToLower(owner), nil
			}
		}
	}
	return "", fmt.Errorf("%s is in %w", strings.TrimSuffix(name, "."), ErrForeignZone)
}

// secondaries returns an address for each of a zone's name servers that a public CA could ask.
func (*RFC2136) secondaries(ctx context.Context, resolver Resolver, zone string) (servers []string) {
	answer, err := resolver.ask(ctx, zone, dns.TypeNS)
	if err != nil {
		return nil
	}
	for _, record := range answer.Answer[:min(len(answer.Answer), maxNameServers)] {
		if server, ok := record.(*dns.NS); ok {
			addresses, _ := resolver.Addresses(ctx, server.Ns)
			if i := slices.IndexFunc(addresses, public); i >= 0 {
				servers = append(servers, net.JoinHostPort(addresses[i].String(), "53"))
			}
		}
	}
	return servers
}
