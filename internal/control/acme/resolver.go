package acme

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/bulkhead/bulkhead/internal/edge/egress"
)

const (
	queryTimeout = 3 * time.Second
	maxAliases   = 8
	// udpBytes is the size of answer that passes unfragmented nearly everywhere.
	udpBytes = 1232
)

// Resolver is the address of a DNS server that answers for any name. The zero Resolver is the system's.
type Resolver netip.AddrPort

// Addresses returns those of a host, and none if it does not exist.
func (r Resolver) Addresses(ctx context.Context, host string) ([]netip.Addr, error) {
	resolver := net.DefaultResolver
	if server := netip.AddrPort(r); server.IsValid() {
		resolver = &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, server.String())
		}}
	}
	addresses, err := resolver.LookupNetIP(ctx, "ip", dns.Fqdn(host))
	if failed, ok := errors.AsType[*net.DNSError](err); ok {
		if failed.IsNotFound {
			return nil, nil
		}
		// The rest of its text names the system's server, whichever was asked.
		if err = errors.New("the DNS server gave no answer"); !failed.IsTimeout {
			err = errors.New(failed.Err[strings.LastIndex(failed.Err, ":")+1:])
		}
	}
	for i := range addresses {
		addresses[i] = addresses[i].Unmap()
	}
	return addresses, err
}

func (r Resolver) ask(ctx context.Context, name string, kind uint16) (answer *dns.Msg, err error) {
	servers := []string{netip.AddrPort(r).String()}
	if !netip.AddrPort(r).IsValid() {
		config, err := dns.ClientConfigFromFile("/etc/resolv.conf")
		if err != nil || len(config.Servers) == 0 {
			return nil, errors.New("the system names no DNS server; give --resolver")
		}
		servers = nil
		for _, server := range config.Servers {
			servers = append(servers, net.JoinHostPort(server, config.Port))
		}
	}
	for _, server := range servers {
		if answer, err = query(ctx, server, name, kind); err == nil {
			break
		}
	}
	return answer, err
}

// query returns a server's answer, which may be that there is no such name.
func query(ctx context.Context, server, name string, kind uint16) (*dns.Msg, error) {
	question := new(dns.Msg).SetQuestion(dns.Fqdn(name), kind).SetEdns0(udpBytes, false)
	answer, _, err := (&dns.Client{Timeout: queryTimeout}).ExchangeContext(ctx, question, server)
	if err != nil || answer.Truncated {
		answer, _, err = (&dns.Client{Net: "tcp", Timeout: queryTimeout}).ExchangeContext(ctx, question, server)
	}
	if err != nil {
		return nil, fmt.Errorf("the DNS server %s gave no answer", server)
	}
	if answer.Rcode != dns.RcodeSuccess && answer.Rcode != dns.RcodeNameError {
		return nil, fmt.Errorf("the DNS server %s answered %s", server, cmp.Or(dns.RcodeToString[answer.Rcode], "with an error"))
	}
	return answer, nil
}

// RecordName returns where a CA looks for a host's TXT record, once it has followed any aliases.
func (r Resolver) RecordName(ctx context.Context, host string) (string, error) {
	return r.RecordNameWithin(ctx, host, func(string) bool { return false })
}

// RecordNameWithin is RecordName, and asks nothing about a name that is known to be no alias.
func (r Resolver) RecordNameWithin(ctx context.Context, host string, known func(name string) bool) (string, error) {
	name := "_acme-challenge." + strings.TrimPrefix(host, "*.") + "."
	for range maxAliases {
		if known(name) {
			return name, nil
		}
		answer, err := r.ask(ctx, name, dns.TypeCNAME)
		if err != nil {
			return "", fmt.Errorf("cannot look up %s: %w", strings.TrimSuffix(name, "."), err)
		}
		asked := name
		for _, record := range answer.Answer {
			if alias, ok := record.(*dns.CNAME); ok && strings.EqualFold(alias.Hdr.Name, asked) {
				name = strings.ToLower(alias.Target)
			}
		}
		if name == asked {
			return name, nil
		}
	}
	return "", fmt.Errorf("more than %d aliases lead on from its _acme-challenge name", maxAliases)
}

func public(address netip.Addr) bool { return egress.Policy{Restricted: true}.Check(address) == nil }
