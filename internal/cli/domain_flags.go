package cli

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// domainFlags have no defaults of kong's, since a supervisor of an earlier release leaves them all zero.
type domainFlags struct {
	DomainProof   string   `group:"Certificates" placeholder:"on|off" help:"Whether a domain that a tenant's token adds needs proof of ownership (default on)."`
	EdgeHost      []string `group:"Certificates" placeholder:"NAME|IP" help:"Where domains are told to point: a name, addresses, or both (default: the nodes' --public-ip)."`
	ChallengeZone string   `group:"Certificates" placeholder:"NAME" help:"The zone that domains are told to delegate _acme-challenge to (default: the name in --edge-host)."`

	// dnsServer is --resolver, which under `run` is the node's flag.
	dnsServer netip.AddrPort
}

func (f *domainFlags) domainOptions() (control.DomainOptions, error) {
	options := control.DomainOptions{Resolver: f.dnsServer}
	switch f.DomainProof {
	case "", "on", "true":
	case "off", "false":
		options.Unproved = true
	default:
		return options, fmt.Errorf("--domain-proof is %q; write on or off", f.DomainProof)
	}
	for _, value := range f.EdgeHost {
		if address, err := netip.ParseAddr(value); err == nil {
			options.EdgeAddresses = append(options.EdgeAddresses, address.Unmap())
			continue
		}
		if options.EdgeHost != "" || plainHost(value) == "" {
			return options, fmt.Errorf("--edge-host takes one name and any addresses, and not %q; write one such as edge.example.com", value)
		}
		options.EdgeHost = plainHost(value)
	}
	if options.ChallengeZone = plainHost(f.ChallengeZone); options.ChallengeZone == "" && f.ChallengeZone != "" {
		return options, fmt.Errorf("--challenge-zone %q is not a name; write one such as acme.example.com", f.ChallengeZone)
	}
	return options, nil
}

// plainHost returns a name in canonical form, or "" for a wildcard or anything else.
func plainHost(name string) string {
	if host, err := tenant.CanonicalHost(name); err == nil && !strings.HasPrefix(host, "*") {
		return host
	}
	return ""
}
