package wire

import (
	"context"
	"net/http"
	"net/netip"
	"net/url"
	"time"
)

// The rings of a fleet. The fallback ring takes what the primary one has no room for.
const (
	RingPrimary  = "primary"
	RingFallback = "fallback"
)

// Location is a place on the globe, in degrees.
type Location struct {
	Latitude  float64 `json:"latitude"`
	Longitude float64 `json:"longitude"`
}

// Presence is the part of a NodeInfo by which clients are steered to the node.
type Presence struct {
	// Endpoints has one item for each public address.
	Endpoints []Endpoint `json:"endpoints,omitempty"`
	Location  *Location  `json:"location,omitempty"`
	// Serves lists the address ranges and the country codes whose clients are nearest to the node's site.
	Serves []string `json:"serves,omitempty"`
	// Capacity is the requests a second that the operator says it can serve, or zero.
	Capacity int `json:"capacity,omitempty"`
	// Cores is the processor time that it may use.
	Cores float64 `json:"cores,omitempty"`
	// Standby is, on a node of the standby fleet, how long a release must have been good.
	Standby time.Duration `json:"standby,omitempty"`
}

// Endpoint is one public address of a node.
type Endpoint struct {
	IP string `json:"ip"`
	// Probe lists the IP:PORT at which to Sound it. It is healthy if any says so.
	Probe []string `json:"probe"`
}

// Fleet is all that a DNS server needs from control. The server keeps it on disk, so fields are only added.
type Fleet struct {
	// Tag changes whenever the rest does.
	Tag string `json:"tag"`
	// Store is the same for as long as control keeps its database.
	Store string `json:"store,omitempty"`
	// Key opens the nodes' readings.
	Key []byte `json:"key,omitempty"`
	// Nodes are those with a public address, in order of name. One that is dead stays until it is forgotten.
	Nodes    []FleetNode      `json:"nodes"`
	Critical []CriticalTenant `json:"critical,omitempty"`
	Texts    []TextRecord     `json:"texts,omitempty"`
	// Unaddressed names the nodes that control knows and that have no public address.
	Unaddressed []string `json:"unaddressed,omitempty"`
	// SameCritical says that Critical is left out, and is that of the Fleet with the request's Tag.
	SameCritical bool `json:"same_critical,omitempty"`
}

// FleetNode is one node of a Fleet. Nodes that name no site are a site too.
type FleetNode struct {
	Name string `json:"name"`
	Site string `json:"site,omitempty"`
	Zone string `json:"zone,omitempty"`
	Ring string `json:"ring,omitempty"`
	// Drained says that the operator wants no clients sent to it.
	Drained bool `json:"drained,omitempty"`
	Presence
}

// CriticalTenant is a tenant that the standby fleet serves.
type CriticalTenant struct {
	Name string `json:"name"`
	// Hosts are canonical.
	Hosts []string `json:"hosts,omitempty"`
	// Whole says that the standby fleet has every host that the tenant has now, so it may
	// take a share of the tenant's clients while the rest of the fleet is well.
	Whole bool `json:"whole,omitempty"`
	// KeptUntil is set by a DNS server, in Unix seconds, on one that only an earlier Store listed.
	KeptUntil int64 `json:"kept_until,omitempty"`
}

// TextRecord is a TXT record for a DNS-01 challenge. A name may have several.
type TextRecord struct {
	// Name is in lower case, with no final dot.
	Name  string `json:"name"`
	Value string `json:"value"`
}

// FleetRequest is the body of POST /v1/steering/fleet. It is also the server's receipt:
// it answers by the Fleet with that Tag.
type FleetRequest struct {
	// Server names the DNS server.
	Server string `json:"server"`
	// Tag is that of the Fleet that it has, or empty.
	Tag string `json:"tag,omitempty"`
	// Brief lets the answer say SameCritical.
	Brief bool `json:"brief,omitempty"`
	SteeringState
}

// SteeringState is what a DNS server says of itself.
type SteeringState struct {
	// Domain is its zone, in lower case and with no final dot.
	Domain string        `json:"domain"`
	TTL    time.Duration `json:"ttl"`
	Sites  []SiteState   `json:"sites,omitempty"`
	// Down names the nodes that fail its probes.
	Down []string `json:"down,omitempty"`
	// OnStandby says that it sends critical tenants to the standby fleet alone.
	OnStandby bool `json:"on_standby,omitempty"`
}

// SiteState is one site as a DNS server sees it.
type SiteState struct {
	Name    string `json:"name"`
	Ring    string `json:"ring,omitempty"`
	Standby bool   `json:"standby,omitempty"`
	Nodes   int    `json:"nodes"`
	Healthy int    `json:"healthy"`
	// Load is the part of its capacity that is in use, and Shed the part of its traffic that is sent elsewhere.
	Load float64 `json:"load"`
	Shed float64 `json:"shed"`
}

// Fleet returns the fleet, waiting for up to wait while it has the request's Tag. If it
// still has, all but the Tag is left out.
func (c *Client) Fleet(ctx context.Context, request FleetRequest, wait time.Duration) (*Fleet, error) {
	query := url.Values{"wait": {wait.String()}}
	return fetch[Fleet](ctx, c, call{method: http.MethodPost, path: "/v1/steering/fleet", query: query, body: request, hold: wait})
}

// Addresses returns the node's public addresses.
func (p *Presence) Addresses() (list []netip.Addr) {
	for _, e := range p.Endpoints {
		if address, err := netip.ParseAddr(e.IP); err == nil {
			list = append(list, address)
		}
	}
	return list
}
