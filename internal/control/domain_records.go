package control

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/control/acme"
	"github.com/bulkhead/bulkhead/internal/control/certs"
	"github.com/bulkhead/bulkhead/internal/control/issuance"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// maxEdgeRecords bounds the addresses that a domain is told to point at.
const maxEdgeRecords = 16

// edgeNames is what domains can be told to point at.
type edgeNames struct {
	addresses []netip.Addr
	// zones are the DNS servers', and steered the one that has a name for each tenant, if any.
	zones   []string
	steered string
}

func (d *describer) readEdge() (edge *edgeNames, err error) {
	edge = new(edgeNames)
	if edge.zones, err = d.tx.Zones(d.now); err != nil {
		return nil, err
	}
	if options := &d.options.Domains; options.EdgeHost != "" {
		edge.steered = issuance.ZoneOf(options.EdgeHost, edge.zones)
	} else if len(options.EdgeAddresses) == 0 && len(edge.zones) == 1 {
		edge.steered = edge.zones[0]
	}
	edge.addresses, err = d.edgeAddresses()
	return edge, err
}

func (d *describer) edgeAddresses() (addresses []netip.Addr, err error) {
	if given := d.options.Domains.EdgeAddresses; len(given) > 0 {
		return given, nil
	}
	nodes, err := d.tx.Fleet(d.now)
	for i := range nodes {
		if node, _ := nodes[i].FleetNode(); node.Standby == 0 {
			for _, address := range node.Addresses() {
				addresses = append(addresses, address.Unmap())
			}
		}
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	addresses = slices.Compact(addresses)
	return addresses[:min(len(addresses), maxEdgeRecords)], err
}

// records returns those that send a domain's traffic, and its challenges, to the edge.
func (d *describer) records(domain *store.Domain) (_ []wire.DNSRecord, err error) {
	if isAddress(domain.Host) || certs.Local(domain.Host) && !d.usesACME(domain.Host, domain.Managed) {
		return nil, nil
	}
	if d.edge == nil {
		if d.edge, err = d.readEdge(); err != nil {
			return nil, err
		}
	}
	if issuance.ZoneOf(domain.Host, d.edge.zones) != "" {
		return nil, nil // The DNS servers answer for it already.
	}
	return append(d.trafficRecords(domain), d.challengeRecords(domain)...), nil
}

func (d *describer) trafficRecords(domain *store.Domain) (records []wire.DNSRecord) {
	host, target := domain.Host, cmp.Or(d.edge.steered, d.options.Domains.EdgeHost)
	if own := domain.Tenant + "." + target; d.edge.steered != "" && isDNSName(own) {
		target = own
	}
	// The top of a zone cannot be an alias.
	if target != "" && host != target && (len(d.edge.addresses) == 0 || !isApex(host)) {
		return []wire.DNSRecord{{Purpose: wire.ForTraffic, Type: "CNAME", Name: host, Value: target}}
	}
	for _, address := range d.edge.addresses {
		record := wire.DNSRecord{Purpose: wire.ForTraffic, Type: "A", Name: host, Value: address.String()}
		if address.Is6() {
			record.Type = "AAAA"
		}
		records = append(records, record)
	}
	return records
}

func (d *describer) challengeRecords(domain *store.Domain) []wire.DNSRecord {
	parent, wildcard := strings.CutPrefix(domain.Host, "*.")
	record := wire.DNSRecord{Purpose: wire.ForChallenge, Type: "CNAME", Name: "_acme-challenge." + parent}
	issuing, preferred := &d.options.ACME, d.options.Domains.challengeZone()
	switch zone := issuance.AdvisedZone(d.edge.zones, preferred); {
	case isFalse(domain.Managed):
		return nil
	case wildcard && issuing.DNS != nil && preferred != "" && issuance.ZoneOf(preferred, d.edge.zones) == "":
		record.Value = issuance.UpdatedLabel(parent) + "." + preferred
	case zone != "" && issuing.On() && issuing.Allows(acme.DNS01):
		record.Value = issuance.DelegationLabel(domain.Tenant, parent) + "." + zone
		record.Optional = len(issuing.ChallengesFor(wildcard)) > 0
	default:
		return nil
	}
	return []wire.DNSRecord{record}
}

// challengeZone is where the operator would have challenges delegated, if anywhere.
func (o *DomainOptions) challengeZone() string { return cmp.Or(o.ChallengeZone, o.EdgeHost) }
