//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"golang.org/x/sys/unix"
)

type cpuCase struct {
	name, title string
	protocol    protocol
	reconnect   bool
	target      string
}

var cpuCases = []cpuCase{
	{"http", "HTTP/1.1, keep-alive", overHTTP, false, "1.1×"},
	{"tls", "The same over TLS", overTLS, false, "1.0×"},
	{"h2", "HTTP/2 over TLS", overH2, false, "1.7×"},
	{"connect", "A new connection each time", overHTTP, true, "1.4×"},
}

func (l *lab) cpu(ctx context.Context) error {
	proxyCore, loadCore, err := twoCores()
	if err != nil {
		return err
	}
	local, err := l.ca.localhost()
	if err != nil {
		return err
	}
	origin, err := l.startNginxOrigin(ctx, local, loadCore)
	if err != nil {
		return err
	}
	servers := make([]*server, len(l.Proxies))
	for i, name := range l.Proxies {
		if servers[i], err = l.newServer(name, origin, local); err != nil {
			return err
		}
		if err := servers[i].launch(ctx, l.Cap, proxyCore...); err != nil {
			return err
		}
	}

	title := fmt.Sprintf("CPU for a 1 KiB response, and its ratio to nginx's: medians of %d rounds of %d s", l.Rounds, l.Seconds)
	results := newTable(title, l.Proxies)
	defer results.print()
	for _, c := range cpuCases {
		if !l.wants(c.name) {
			continue
		}
		costs, err := l.cpuRounds(ctx, loadCore, servers, c, l.Seconds)
		if err != nil {
			return fmt.Errorf("%s: %w", c.title, err)
		}
		for name, cost := range costs {
			cell := fmt.Sprintf("%.1f µs", median(cost))
			if base, ok := costs["nginx"]; ok && name != "nginx" {
				cell += fmt.Sprintf(", %.2f×", medianRatio(cost, base))
			}
			results.set(row{c.title, c.target}, name, cell)
		}
	}
	return nil
}

// cpuRounds returns each proxy's microseconds for a request, round by round.
func (l *lab) cpuRounds(ctx context.Context, loadCore []string, servers []*server, c cpuCase, seconds int) (map[string][]float64, error) {
	for _, s := range servers {
		// wrk checks neither the body nor the certificate, and accepts a redirect.
		if err := s.fetch(ctx, c.protocol, s.Tenants[0]); err != nil {
			return nil, s.blame(err)
		}
		if _, err := l.generate(ctx, loadCore, s, c, 1); err != nil {
			return nil, s.blame(err)
		}
	}
	costs := map[string][]float64{}
	for round := range l.Rounds {
		for turn := range servers {
			s := servers[(round+turn)%len(servers)]
			var requests int
			used, err := s.cpuDuring(func() (err error) {
				requests, err = l.generate(ctx, loadCore, s, c, seconds)
				return err
			})
			if err != nil {
				return nil, s.blame(err)
			}
			cost := used.Seconds() * 1e6 / float64(requests)
			label := cmp.Or(s.label, s.name)
			costs[label] = append(costs[label], cost)
			progress("%s, round %d: %-8s %6.1f µs, %d requests", c.name, round+1, label, cost, requests)
		}
	}
	return costs, nil
}

// twoCores returns command prefixes that pin to the last and the first of the
// cores that this process may use.
func twoCores() (proxy, load []string, err error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return nil, nil, err
	}
	if allowed.Count() < 2 {
		return nil, nil, errors.New("this section needs two cores")
	}
	var cores []string
	for core := 0; len(cores) < allowed.Count(); core++ {
		if allowed.IsSet(core) {
			cores = append(cores, strconv.Itoa(core))
		}
	}
	return []string{"taskset", "-c", cores[len(cores)-1]}, []string{"taskset", "-c", cores[0]}, nil
}
