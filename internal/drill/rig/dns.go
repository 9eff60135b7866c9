package rig

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/miekg/dns"
)

// Zone is the name that a fleet's DNS server answers for.
const Zone = "edge.loopback.test"

// A question is asked again after questionTimeout, as any resolver would.
const questionTimeout, questionTries = 2 * time.Second, 5

// Place is where one node of a steered fleet is. It gets a public address of its own on loopback.
type Place struct {
	Name, Site string
	// Flags are added to the node's.
	Flags []string
}

// NameServer is a fleet's `bulkhead dns`.
type NameServer struct {
	*Server
	Address string
}

func (f *Fleet) addPlace(place Place, all []Place) (*Server, error) {
	ip := netip.AddrFrom4([4]byte{127, 0, 1, byte(len(f.Nodes) + 1)})
	flags := []string{"--control", f.Control.Admin, "--site", place.Site, "--public-ip", ip.String(), "--egress-ip", ip.String()}
	if slices.ContainsFunc(all, func(other Place) bool { return other.Site == place.Site && other.Name != place.Name }) {
		peer, err := f.Address()
		if err != nil {
			return nil, err
		}
		flags = append(flags, "--peer", peer)
	}
	return f.addNode(ip, place.Name, "node", append(flags, place.Flags...)...)
}

// StartDNS returns a server that has heard of the fleet.
func (f *Fleet) StartDNS(ctx context.Context, flags ...string) (*NameServer, error) {
	// No other UDP socket is bound to this address, so the port is free for both protocols.
	address, err := f.addressOn(netip.AddrFrom4([4]byte{127, 0, 2, 1}))
	if err != nil {
		return nil, err
	}
	n := &NameServer{Server: &Server{Name: "dns", fleet: f, data: filepath.Join(f.Dir, "dns")}, Address: address}
	n.argv = append([]string{f.binary, "dns", "--control", f.Control.Admin, "--domain", Zone, "--listen", address, "--data", n.data}, flags...)
	n.ready = func(ctx context.Context) error {
		_, _, err := n.Resolve(ctx, "any")
		return err
	}
	return n, n.Start(ctx)
}

// Resolve asks for the nodes of a tenant, and returns them with the answer's TTL.
func (n *NameServer) Resolve(ctx context.Context, tenant string) (nodes []*Server, ttl time.Duration, err error) {
	question, client := new(dns.Msg).SetQuestion(tenant+"."+Zone+".", dns.TypeA), dns.Client{Timeout: questionTimeout}
	answer, _, err := client.ExchangeContext(ctx, question, n.Address)
	for tries := 1; tries < questionTries && errors.Is(err, os.ErrDeadlineExceeded); tries++ {
		answer, _, err = client.ExchangeContext(ctx, question, n.Address)
	}
	if err != nil {
		return nil, 0, err
	}
	for _, record := range answer.Answer {
		a, _ := record.(*dns.A)
		i := slices.IndexFunc(n.fleet.Nodes, func(s *Server) bool { return a != nil && a.A.Equal(s.IP.AsSlice()) })
		if i < 0 {
			return nil, 0, fmt.Errorf("DNS gave %s, which is no node", record)
		}
		nodes, ttl = append(nodes, n.fleet.Nodes[i]), time.Duration(a.Hdr.Ttl)*time.Second
	}
	if len(nodes) == 0 {
		return nil, 0, fmt.Errorf("DNS gave no address (%s)", dns.RcodeToString[answer.Rcode])
	}
	return nodes, ttl, nil
}

// lease is an answer that a client keeps.
type lease struct {
	edge  Edge
	until time.Time
}

// steer asks again once the client's answer has run out. The client stays with its node while
// the answer has it, and otherwise takes the first address.
func (s *session) steer(ctx context.Context, tenant string) error {
	if time.Now().Before(s.lease.until) {
		return nil
	}
	nodes, ttl, err := s.DNS.Resolve(ctx, tenant)
	if err != nil {
		return err
	}
	if s.lease.until.IsZero() {
		ttl -= time.Duration(s.Aged * float64(ttl))
	}
	if s.conn == nil || !slices.ContainsFunc(nodes, func(node *Server) bool { return node.Edge == s.lease.edge }) {
		s.hangUp()
		s.lease.edge = nodes[0].Edge
	}
	s.lease.until = time.Now().Add(ttl)
	return nil
}

// Steered is Bystanders for clients that each find their node by DNS, and keep their own answer.
func (n *NameServer) Steered(tenants []string, every time.Duration) []Client {
	clients := Bystanders([]Edge{{}}, n.fleet.Roots, Hosts(tenants), 1)
	for i := range clients {
		clients[i].DNS, clients[i].Every, clients[i].Aged = n, every, float64(i)/float64(len(clients))
	}
	return clients
}
