package agent

import (
	"encoding/json"
	"slices"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// claims holds the items of a lookup by their hosts and wildcards.
type claims map[string]*item

func claimsOf(items []*item) claims {
	c := claims{}
	for _, it := range items {
		for _, host := range it.claimedHosts() {
			if c[host] == nil || !slices.Contains(it.Yields, host) {
				c[host] = it
			}
		}
	}
	return c
}

func (c claims) of(host string) *item {
	if it := c[host]; it != nil {
		return it
	}
	wildcard, _ := image.AppendWildcard(nil, []byte(host))
	return c[string(wildcard)]
}

// claimedHosts returns an item's hosts, as well as can be told where it has no image.
func (it *item) claimedHosts() []string {
	if it.hosts != nil {
		return it.hosts
	}
	var document struct{ Domains []tenant.Domain }
	_ = json.Unmarshal(it.Tenant, &document) // what cannot be read has no hosts
	var hosts []string
	for _, domain := range document.Domains {
		if host, err := tenant.CanonicalHost(domain.Host); err == nil && !slices.Contains(it.Withheld, host) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}
