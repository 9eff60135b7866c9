//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	benchZone = "edge.test"
	// dnsNodes is the number of nodes, and so of the addresses in each answer.
	dnsNodes = 4
	// dnsNames is the number of tenants' names that are asked for in turn.
	dnsNames = 10_000
)

type dnsCase struct {
	title  string
	subnet bool
	// rate is in queries a second. Zero is as many as are answered.
	rate int
}

var dnsCases = []dnsCase{
	{"Flat out", false, 0},
	{"Flat out, with a client subnet", true, 0},
	{"5,000 a second, with a client subnet", true, 5000},
}

func dnsName(i int) string { return fmt.Sprintf("tenant-%05d.%s.", i, benchZone) }

func nodeAddresses() (list []string) {
	for i := range dnsNodes {
		list = append(list, fmt.Sprint("127.0.0.", 2+i))
	}
	return list
}

// dns measures the CPU for an answer, beside nsd's. A server's HTTP field is where it answers.
func (l *lab) dns(ctx context.Context) error {
	serverCore, loadCore, err := twoCores()
	if err != nil {
		return err
	}
	ours, err := l.startDNS(ctx, serverCore)
	if err != nil {
		return err
	}
	theirs, err := l.startNSD(ctx, serverCore)
	if err != nil {
		return err
	}
	var names strings.Builder
	for i := range dnsNames {
		fmt.Fprintln(&names, dnsName(i), "A")
	}
	load := dnsperf{prefix: loadCore, names: filepath.Join(ours.Dir, "names"), seconds: l.Seconds, inFlight: l.Connections}
	if err := os.WriteFile(load.names, []byte(names.String()), 0o600); err != nil {
		return err
	}
	title := fmt.Sprintf("CPU for a DNS answer of %d addresses, and its ratio to nsd's: medians of %d rounds of %d s", dnsNodes, l.Rounds, l.Seconds)
	results := newTable(title, []string{ours.name, theirs.name})
	defer results.print()
	for _, c := range dnsCases {
		costs, err := l.dnsRounds(ctx, load, []*server{ours, theirs}, c)
		if err != nil {
			return fmt.Errorf("%s: %w", c.title, err)
		}
		results.set(row{c.title, "2×"}, ours.name, fmt.Sprintf("%.1f µs, %.2f×", median(costs[ours]), medianRatio(costs[ours], costs[theirs])))
		results.set(row{c.title, "2×"}, theirs.name, fmt.Sprintf("%.1f µs", median(costs[theirs])))
	}
	return nil
}

// dnsRounds returns each server's microseconds for an answer, round by round.
func (l *lab) dnsRounds(ctx context.Context, load dnsperf, servers []*server, c dnsCase) (map[*server][]float64, error) {
	costs := map[*server][]float64{}
	for round := range l.Rounds {
		for turn := range servers {
			s, answers := servers[(round+turn)%len(servers)], 0
			size, err := verifyAnswer(ctx, s.HTTP, dnsName(round%dnsNames), c.subnet)
			if err != nil {
				return nil, s.blame(err)
			}
			used, err := s.cpuDuring(func() (err error) {
				answers, err = load.run(ctx, s.HTTP, c, size)
				return err
			})
			if err != nil {
				return nil, s.blame(err)
			}
			cost := used.Seconds() * 1e6 / float64(answers)
			costs[s] = append(costs[s], cost)
			progress("%s, round %d: %-8s %5.1f µs, %d answers", c.title, round+1, s.name, cost, answers)
		}
	}
	return costs, nil
}

// startDNS starts control, nodes of one site, and a DNS server that probes them.
func (l *lab) startDNS(ctx context.Context, core []string) (*server, error) {
	control, err := l.newRole("control", "", "control")
	if err == nil {
		err = l.boot(ctx, control)
	}
	if err != nil {
		return nil, err
	}
	for _, address := range nodeAddresses() {
		node, err := l.newNode(control, 0, "--name", address, "--workers", "1", "--site", "here", "--public-ip", address)
		if err != nil {
			return nil, err
		}
		node.argv = append(node.argv, "--probe", node.HTTP)
		if err := l.boot(ctx, node); err != nil {
			return nil, err
		}
	}
	s, err := l.newServer("bulkhead", "")
	if err != nil {
		return nil, err
	}
	// The limiter does its work, and is never reached.
	s.token, s.argv = control.token, slices.Concat(core, []string{
		s.binary, "dns", "--control", control.Admin, "--data", s.path("data"), "--domain", benchZone, "--listen", s.HTTP, "--rate-limit", "1000000",
	})
	return s, l.awaitAnswers(ctx, s)
}

// startNSD starts nsd with a wildcard that has the nodes' addresses.
func (l *lab) startNSD(ctx context.Context, core []string) (*server, error) {
	s, err := l.newServer("nsd", "")
	if err != nil {
		return nil, err
	}
	s.Origin, s.argv = strings.Replace(s.HTTP, ":", "@", 1), slices.Concat(core, []string{"nsd", "-d", "-c", s.path("nsd.conf")})
	zone := "$TTL 5\n@ SOA a.ns hostmaster 1 7200 1800 1209600 5\n@ NS a.ns\na.ns A 127.0.0.1\n* A " + strings.Join(nodeAddresses(), "\n* A ") + "\n"
	if err := os.WriteFile(s.path("edge.zone"), []byte(zone), 0o600); err != nil {
		return nil, err
	}
	if err := s.render("nsd.conf"); err != nil {
		return nil, err
	}
	return s, l.awaitAnswers(ctx, s)
}

func (l *lab) awaitAnswers(ctx context.Context, s *server) error {
	if err := s.start(); err != nil {
		return err
	}
	return s.blame(s.await(ctx, l.Cap, func(ctx context.Context) error {
		_, err := verifyAnswer(ctx, s.HTTP, dnsName(0), false)
		return err
	}))
}
