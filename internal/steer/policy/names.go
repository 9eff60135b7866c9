package policy

import (
	"bytes"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// names tells whose question a name is.
type names struct {
	domain string
	// wildcards are by what follows "*.".
	tenants, hosts, wildcards map[string]*wire.CriticalTenant
}

func newNames(domain string, critical []wire.CriticalTenant) *names {
	n := &names{
		domain:    domain,
		tenants:   make(map[string]*wire.CriticalTenant, len(critical)),
		hosts:     make(map[string]*wire.CriticalTenant, len(critical)),
		wildcards: map[string]*wire.CriticalTenant{},
	}
	for i := range critical {
		tenant := &critical[i]
		n.tenants[tenant.Name] = tenant
		for _, host := range tenant.Hosts {
			if parent, wild := strings.CutPrefix(host, "*."); wild {
				n.wildcards[parent] = tenant
			} else {
				n.hosts[host] = tenant
			}
		}
	}
	return n
}

func sameTenant(a, b wire.CriticalTenant) bool {
	return a.Name == b.Name && a.Whole == b.Whole && slices.Equal(a.Hosts, b.Hosts)
}

func (n *names) bare(name []byte) bool { return len(name) <= len(n.domain) }

// labels returns what is below the zone.
func (n *names) labels(name []byte) []byte { return name[:max(len(name)-len(n.domain)-1, 0)] }

// critical returns the critical tenant that a name stands for, or nil.
func (n *names) critical(name []byte) *wire.CriticalTenant {
	if tenant := n.tenants[string(n.labels(name))]; tenant != nil {
		return tenant
	}
	return n.byHost(name)
}

// byHost returns the critical tenant that has the name, or its labels, as a host.
func (n *names) byHost(name []byte) *wire.CriticalTenant {
	hosts := [...][]byte{name, n.labels(name)}
	for _, host := range hosts {
		if tenant := n.hosts[string(host)]; tenant != nil {
			return tenant
		}
	}
	if len(n.wildcards) == 0 {
		return nil
	}
	for _, host := range hosts {
		if _, parent, found := bytes.Cut(host, []byte(".")); found && n.wildcards[string(parent)] != nil {
			return n.wildcards[string(parent)]
		}
	}
	return nil
}
