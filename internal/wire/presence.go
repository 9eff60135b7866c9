package wire

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"strings"
)

// The limits of a Presence.
const (
	MaxEndpoints = 16
	MaxProbes    = 16
	MaxServes    = 1024
)

// Check returns what is wrong with a Presence, in terms of the node's flags.
func (p *Presence) Check() error {
	switch l := p.Location; {
	case len(p.Endpoints) > MaxEndpoints:
		return fmt.Errorf("a node has at most %d public addresses; give --public-ip fewer", MaxEndpoints)
	case len(p.Serves) > MaxServes:
		return fmt.Errorf("a node serves at most %d ranges and countries; give --serves fewer, or wider ones", MaxServes)
	case l != nil && !(math.Abs(l.Latitude) <= 90 && math.Abs(l.Longitude) <= 180):
		return errors.New("a latitude is from -90 to 90, and a longitude from -180 to 180; correct --location")
	case p.Capacity < 0 || p.Cores < 0 || p.Standby < 0:
		return errors.New("a capacity, a count of cores or a delay is negative; correct --capacity or --standby")
	}
	for _, e := range p.Endpoints {
		if err := e.check(); err != nil {
			return err
		}
	}
	for _, served := range p.Serves {
		country := len(served) == 2 && strings.Trim(strings.ToLower(served), "abcdefghijklmnopqrstuvwxyz") == ""
		if _, err := netip.ParsePrefix(served); err != nil && !country {
			return fmt.Errorf("%.64q is neither an address range nor a country's code; give --serves one such as 192.0.2.0/24 or NL", served)
		}
	}
	return nil
}

func (e Endpoint) check() error {
	if ip, err := netip.ParseAddr(e.IP); err != nil || ip.Zone() != "" {
		return fmt.Errorf("%.64q is not an IP address; correct --public-ip", e.IP)
	}
	if len(e.Probe) > MaxProbes {
		return fmt.Errorf("an address is probed at no more than %d others; give --probe fewer", MaxProbes)
	}
	for _, probe := range e.Probe {
		if address, err := netip.ParseAddrPort(probe); err != nil || address.Port() == 0 || len(probe) > 64 {
			return fmt.Errorf("%.64q is not an IP address and a port; correct --probe", probe)
		}
	}
	return nil
}

// FleetNode returns the node as DNS servers know it, and whether they do: it needs a public
// address. An earlier release does not tell its port, so it is probed at the usual two.
func (n *NodeStatus) FleetNode() (FleetNode, bool) {
	node := FleetNode{Name: n.Name, Site: n.Site, Zone: n.Zone, Ring: n.Ring, Drained: n.Drained, Presence: n.Presence}
	if ip, err := netip.ParseAddr(n.PublicIP); err == nil && len(node.Endpoints) == 0 {
		node.Endpoints = []Endpoint{{IP: ip.String(), Probe: []string{netip.AddrPortFrom(ip, 80).String(), netip.AddrPortFrom(ip, 8080).String()}}}
	}
	if len(node.Endpoints) == 0 {
		return FleetNode{}, false
	}
	return node, true
}
