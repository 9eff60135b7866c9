package cli

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/steer/nameserver"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

const (
	// defaultNameServer has two labels, so no tenant has its name.
	defaultNameServer = "a.ns."
	maxNameServers    = 13
	// maxZoneBytes leaves room for a tenant's name below the zone.
	maxZoneBytes = maxNameBytes - 64
	maxMailbox   = 63
)

// zone returns the zone of a server that is reached at own.
func (d *dnsCommand) zone(own []netip.Addr) (nameserver.Zone, error) {
	domain := string(d.Domain)
	zone := nameserver.Zone{Domain: domain, TTL: time.Duration(d.TTL), Hostmaster: cmp.Or(string(d.Hostmaster), "hostmaster@"+domain)}
	for _, ns := range d.NS {
		i := slices.IndexFunc(zone.Servers, func(h nameserver.Host) bool { return h.Name == string(ns.name) })
		if i < 0 {
			i, zone.Servers = len(zone.Servers), append(zone.Servers, nameserver.Host{Name: string(ns.name)})
		}
		if host := &zone.Servers[i]; ns.address.IsValid() && !slices.Contains(host.Addresses, ns.address) {
			host.Addresses = append(host.Addresses, ns.address)
		}
	}
	for _, host := range zone.Servers {
		if host.Name == domain {
			return zone, fmt.Errorf("--ns %s is the zone itself, whose addresses are the nodes'; use a name such as %s", domain, defaultNameServer+domain)
		}
		if nameserver.Within(host.Name, domain) && len(host.Addresses) == 0 {
			return zone, fmt.Errorf("--ns %s is in the zone, so it needs its address; write %[1]s=192.0.2.53", host.Name)
		}
	}
	switch {
	case len(domain) > maxZoneBytes:
		return zone, fmt.Errorf("--domain can have %d bytes at most, so that tenants' names fit below it", maxZoneBytes)
	case len(zone.Servers) > maxNameServers:
		return zone, fmt.Errorf("--ns can name %d servers at most", maxNameServers)
	case len(zone.Servers) == 0:
		zone.Servers = []nameserver.Host{{Name: defaultNameServer + domain, Addresses: own}}
	}
	return zone, nil
}

// domainName is in lower case and ASCII, with no final dot.
type domainName string

func (n *domainName) UnmarshalText(text []byte) error {
	name, err := tenant.CanonicalHost(strings.TrimSpace(string(text)))
	if _, notAddress := netip.ParseAddr(name); err == nil && (notAddress == nil || strings.HasPrefix(name, "*")) {
		err = fmt.Errorf("%q is not a domain name; write one such as edge.example.com", text)
	}
	*n = domainName(name)
	return err
}

// nameServer is NAME or NAME=IP.
type nameServer struct {
	name    domainName
	address netip.Addr
}

func (n *nameServer) UnmarshalText(text []byte) error {
	name, ip, addressed := strings.Cut(string(text), "=")
	if addressed {
		address, err := netip.ParseAddr(strings.Trim(ip, "[] "))
		if err != nil || address.IsUnspecified() || address.Zone() != "" {
			return fmt.Errorf("%q is not a server's IP address; write NAME=192.0.2.53, once for each address", ip)
		}
		n.address = address.Unmap()
	}
	return n.name.UnmarshalText([]byte(name))
}

// mailAddress is one that an SOA record can hold.
type mailAddress string

func (a *mailAddress) UnmarshalText(text []byte) error {
	var host domainName
	mailbox, rest, _ := strings.Cut(string(text), "@")
	odd := strings.ContainsFunc(mailbox, func(r rune) bool { return r <= ' ' || r > '~' })
	if odd || mailbox == "" || len(mailbox) > maxMailbox || host.UnmarshalText([]byte(rest)) != nil || len(mailbox)+len(host) >= maxNameBytes {
		return fmt.Errorf("%q is not a mail address; write one such as hostmaster@example.com", text)
	}
	*a = mailAddress(mailbox + "@" + string(host))
	return nil
}
