//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"time"

	"github.com/bulkhead/bulkhead/internal/match/addrset"
	"github.com/bulkhead/bulkhead/internal/match/bots"
)

type addressOptions struct {
	Entries uint `group:"addresses" default:"1000000" help:"Entries in each address set."`
}

// addressCase draws addresses that start with one of some random prefixes.
type addressCase struct {
	name                   string
	size, shared, clusters int
}

var addressCases = []addressCase{{"IPv4", 4, 0, 1}, {"IPv4, clustered", 4, 2, 200}, {"IPv6", 16, 0, 1}, {"IPv6, clustered", 16, 13, 200}}

func (c addressCase) draw(random *rand.Rand) netip.Addr {
	raw, cluster := make([]byte, c.size), rand.NewPCG(uint64(random.IntN(c.clusters)), 1)
	for i := range raw {
		if raw[i] = byte(random.Uint32()); i < c.shared {
			raw[i] = byte(cluster.Uint64())
		}
	}
	address, _ := netip.AddrFromSlice(raw)
	return address
}

// sample returns a list, of which a tenth is ranges, and probes, of which half or more are on it.
func (c addressCase) sample(random *rand.Rand, entries int) (list []byte, probes []netip.Addr, want []bool) {
	listed, members := map[netip.Prefix]bool{}, make([]netip.Addr, entries)
	whole, wide := 8*c.size, 8*c.size-3
	for i := range members {
		if members[i] = c.draw(random); i%10 == 0 {
			prefix, _ := members[i].Prefix(wide)
			list, listed[prefix] = fmt.Appendln(list, prefix), true
		} else {
			list, listed[netip.PrefixFrom(members[i], whole)] = fmt.Appendln(list, members[i]), true
		}
	}
	for range entries {
		probe := c.draw(random)
		if random.IntN(2) == 0 {
			probe = members[random.IntN(entries)]
		}
		around, _ := probe.Prefix(wide)
		probes, want = append(probes, probe), append(want, listed[around] || listed[netip.PrefixFrom(probe, whole)])
	}
	return list, probes, want
}

func nanoseconds(seconds float64) string { return fmt.Sprintf("%.0f ns", seconds*1e9) }

// timeEach returns the median, over rounds, of the seconds that each of count operations takes.
func (l *lab) timeEach(count int, round func()) float64 {
	times := make([]float64, l.Rounds)
	for i := range times {
		start := time.Now()
		round()
		times[i] = time.Since(start).Seconds() / float64(count)
	}
	return median(times)
}

func (l *lab) addresses(ctx context.Context) error {
	if l.Entries == 0 {
		return errors.New("--entries must be above zero")
	}
	var names []string
	for _, c := range addressCases {
		names = append(names, c.name)
	}
	results := newTable(fmt.Sprintf("An address set of %s entries", comma(int(l.Entries))), names)
	defer results.print()
	for i, c := range addressCases {
		list, probes, want := c.sample(l.random(), int(l.Entries))
		err := l.lookups(results, c.name, list, probes, want)
		if err == nil && i == 0 {
			err = l.listedTenant(ctx, results, c.name, list)
		}
		if err = errors.Join(err, ctx.Err()); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	const agent, count = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Safari/537.36", 100_000
	known, text := bots.Builtin(), []byte(agent)
	results.record(row{title: "Classing a browser's user agent"}, names[0], nanoseconds(l.timeEach(count, func() {
		for range count {
			known.Classify(text, netip.IPv6Loopback())
		}
	})))
	return nil
}

func (l *lab) lookups(results *table, column string, list []byte, probes []netip.Addr, want []bool) error {
	start := time.Now()
	compiled, _, err := addrset.Compile(list)
	if err != nil {
		return err
	}
	results.record(row{title: "Compiling the list"}, column, duration(time.Since(start).Seconds()))
	results.record(row{title: "Compiled size"}, column, mebibytes(float64(len(compiled))))
	const opens = 1000
	var set *addrset.Set
	opening := l.timeEach(opens, func() {
		for range opens {
			set, err = addrset.Open(compiled)
		}
	})
	if err != nil {
		return err
	}
	results.record(row{"Opening it", "no parsing"}, column, nanoseconds(opening))
	// Each probe's index waits for the last answer, so lookups cannot hide each other's cache misses.
	wrong := 0
	lookup := l.timeEach(len(probes), func() {
		for i := 0; i+wrong < len(probes); i++ {
			var differs int
			if set.Contains(probes[i+wrong]) != want[i+wrong] {
				differs = 1
			}
			wrong += differs
		}
	})
	if wrong > 0 {
		return errors.New("the set and a map of its entries disagree")
	}
	results.record(row{"A lookup, in random order", "300 ns"}, column, nanoseconds(lookup))
	return nil
}

// listedTenant applies a tenant whose rule answers the clients on the list, as this one is.
func (l *lab) listedTenant(ctx context.Context, results *table, column string, list []byte) error {
	s, err := l.startRun(ctx, "addresses", "127.0.0.1:1")
	if err != nil {
		return err
	}
	defer s.kill()
	if err := os.WriteFile(s.path("feed.txt"), append(list, "127.0.0.1\n::1\n"...), 0o600); err != nil {
		return err
	}
	t, route := uncertified("listed"), responding(editionPath, editionText(1)).with("rule_sets", "listed")
	rule := object{"when": object{"field": "client_ip", "in_set": "feed"}, "then": object{"respond": object{"body": editionText(2)}}}
	document := t.at(s.Origin, 1).with("routes", route).with("rule_sets", object{"listed": rule}).with("address_sets", object{"feed": object{"file": "feed.txt"}})
	for _, step := range []struct {
		title string
		run   func() error
	}{
		{"A tenant with the set, from `apply` to live", func() error { return s.apply(ctx, document.String()) }},
		{"Its first request", func() error { return s.serves(ctx, 2, t) }},
	} {
		start := time.Now()
		if err := step.run(); err != nil {
			return s.blame(err)
		}
		results.record(row{title: step.title}, column, duration(time.Since(start).Seconds()))
	}
	return nil
}
