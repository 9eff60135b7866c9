package drill

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
)

// This file has the plays in which whole nodes are lost, and DNS steers their clients away.

const (
	// steeredWorkers keeps a fleet of several nodes small.
	steeredWorkers = 2
	// clientsEach is how many clients a bystander has, each with an answer of its own.
	clientsEach = 2
	// steadyAnswers is how many in a row must fit before DNS counts as having changed.
	steadyAnswers = 10
	// frozenTimeout is how long clients wait for a node that is frozen.
	frozenTimeout = 3 * time.Second
	// nearest makes a site the nearest to every client.
	nearest = "--serves=127.0.0.0/8"
)

// The variants: a killed node refuses connections, and a frozen one leaves them waiting.
var lossVariants = []string{"killed", "frozen"}

func twoZones(Options) []rig.Place {
	return []rig.Place{
		{Name: "home-a1", Site: "home", Flags: []string{"--zone=a", nearest}},
		{Name: "home-b1", Site: "home", Flags: []string{"--zone=b", nearest}},
		{Name: "home-b2", Site: "home", Flags: []string{"--zone=b", nearest}},
		{Name: "away-1", Site: "away"},
	}
}

func threeSites(Options) []rig.Place {
	return []rig.Place{
		{Name: "next-1", Site: "next"},
		{Name: "home-1", Site: "home", Flags: []string{nearest}},
		{Name: "home-2", Site: "home", Flags: []string{nearest}},
		{Name: "fallback-1", Site: "fallback", Flags: []string{"--ring=fallback"}},
	}
}

func withStandby(Options) []rig.Place {
	return []rig.Place{
		{Name: "home-1", Site: "home", Flags: []string{nearest}},
		{Name: "away-1", Site: "away"},
		{Name: "standby-1", Site: "standby", Flags: []string{"--standby=1s"}},
	}
}

// startDNS makes tenants live, and returns once DNS sends the first bystander to just these nodes.
func (s *stage) startDNS(ctx context.Context, tenants []rig.Document, home []*rig.Server, flags ...string) (err error) {
	if err := s.fleet.Apply(ctx, tenants...); err != nil {
		return err
	}
	if s.dns, err = s.fleet.StartDNS(ctx, append(flags, "--ttl", s.TTL.String())...); err != nil {
		return err
	}
	s.seen.ttl = s.TTL
	if s.awaitAnswers(ctx, allOf(home)).IsZero() {
		return fmt.Errorf("DNS did not send clients to %s before any fault", names(home))
	}
	return nil
}

// beginSteered starts the bystanders' clients.
func (s *stage) beginSteered(ctx context.Context) error {
	clients := s.dns.Steered(slices.Repeat(s.bystanders, clientsEach), clientsEach*time.Second/time.Duration(s.Rate))
	if s.Variant == "frozen" {
		for i := range clients {
			clients[i].Timeout = frozenTimeout
		}
	}
	return s.beginWith(ctx, clients)
}

// awaitAnswers returns when DNS's answers for the first bystander began to fit, or zero.
func (s *stage) awaitAnswers(ctx context.Context, fits func([]*rig.Server) bool) (since time.Time) {
	run := 0
	steady := await(ctx, func() bool {
		nodes, _, err := s.dns.Resolve(ctx, s.bystanders[0])
		if err != nil || !fits(nodes) {
			run = 0
		} else if run++; run == 1 {
			since = time.Now()
		}
		return run == steadyAnswers
	})
	if !steady {
		return time.Time{}
	}
	return since
}

func allOf(wanted []*rig.Server) func([]*rig.Server) bool {
	return func(nodes []*rig.Server) bool {
		return len(nodes) == len(wanted) && !slices.ContainsFunc(nodes, func(node *rig.Server) bool { return !slices.Contains(wanted, node) })
	}
}

func noneOf(unwanted []*rig.Server) func([]*rig.Server) bool {
	return func(nodes []*rig.Server) bool {
		return !slices.ContainsFunc(nodes, func(node *rig.Server) bool { return slices.Contains(unwanted, node) })
	}
}

func names(servers []*rig.Server) string {
	var list []string
	for _, server := range servers {
		list = append(list, server.Name)
	}
	return strings.Join(list, ", ")
}

func edges(nodes ...*rig.Server) (list []rig.Edge) {
	for _, node := range nodes {
		list = append(list, node.Edge)
	}
	return list
}

func (s *stage) zoneDown(ctx context.Context) error { return s.losePart(ctx, s.fleet.Nodes[:3]) }
func (s *stage) siteDown(ctx context.Context) error { return s.losePart(ctx, s.fleet.Nodes[1:3]) }

// losePart loses the second and third nodes. The fourth is not to be needed.
func (s *stage) losePart(ctx context.Context, home []*rig.Server) error {
	s.bystanders = rig.Names(bystanderPrefix, s.Tenants)
	s.seen.sort(s.bystanders, steeredKind)
	s.seen.spared = s.fleet.Nodes[3].Edge
	if err := s.startDNS(ctx, s.fleet.Tenants(s.bystanders), home); err != nil {
		return err
	}
	if err := s.beginSteered(ctx); err != nil {
		return err
	}
	return s.lose(ctx, s.fleet.Nodes[1:3], home)
}

func (s *stage) fleetDown(ctx context.Context) error {
	s.bystanders, s.standby = rig.Names(bystanderPrefix, s.Tenants), s.fleet.Nodes[2]
	s.node, s.seen.spared = s.standby, s.standby.Edge
	tenants, critical := s.fleet.Tenants(s.bystanders), s.bystanders[:(s.Tenants+1)/2]
	for i := range critical {
		tenants[i].With("critical", true)
	}
	s.seen.sort(s.bystanders, ordinaryKind)
	s.seen.sort(critical, criticalKind)
	// The share is more than the default, so that a few clients soon show it.
	if err := s.startDNS(ctx, tenants, s.fleet.Nodes[:1], "--standby-share", "10"); err != nil {
		return err
	}
	s.progress("waiting for standby to take its share")
	exercise := s.awaitShare(ctx, critical)
	if err := s.beginSteered(ctx); err != nil {
		return err
	}
	s.watch.reach(exercised, exercise, "")
	return s.lose(ctx, []*rig.Server{s.fleet.Control, s.fleet.Nodes[0], s.fleet.Nodes[1]}, s.fleet.Nodes[:1])
}

// awaitShare returns when DNS had sent a client of each tenant to standby, which served it, or zero.
func (s *stage) awaitShare(ctx context.Context, tenants []string) time.Time {
	for _, client := range s.dns.Steered(tenants, 0) {
		served := func() bool {
			for range steadyAnswers {
				if sample := client.Once(ctx); sample.Edge == s.standby.Edge {
					return !sample.Failed()
				}
			}
			return false
		}
		if !await(ctx, served) {
			return time.Time{}
		}
	}
	return time.Now()
}

// lose takes servers away for the drill's duration, and brings them back.
func (s *stage) lose(ctx context.Context, lost, home []*rig.Server) error {
	signal := unix.SIGKILL
	if s.Variant == "frozen" {
		signal = unix.SIGSTOP
	}
	s.seen.lost = edges(lost...)
	s.inject(time.Now(), "every process of %s is %s", names(lost), signalWords[signal])
	for _, server := range lost {
		server.Strike(signal)
	}
	if at := s.awaitAnswers(ctx, noneOf(lost)); !at.IsZero() {
		s.watch.reach(steered, at, "DNS answers without them")
		s.seen.contained = at.Add(s.TTL)
		s.watch.note(s.seen.contained, "the last answer that had them runs out")
		if err := rig.Pause(ctx, time.Until(s.seen.contained.Add(s.Duration))); err != nil {
			return err
		}
		await(ctx, func() bool { return s.load.Samples().Since(s.seen.contained).Served() > 0 })
	}
	s.progress("waiting for their return")
	for _, server := range lost {
		if signal == unix.SIGSTOP {
			server.Thaw()
			continue
		}
		server.Kill()
		if err := server.Start(ctx); err != nil {
			return err
		}
	}
	s.watch.note(time.Now(), "they are back")
	if back := s.awaitAnswers(ctx, allOf(home)); !back.IsZero() && await(ctx, func() bool { return s.allServedSince(back) }) {
		s.watch.reach(recovered, back, "DNS answers as before")
	}
	return ctx.Err()
}

// allServedSince reports whether every bystander has been served since a time.
func (s *stage) allServedSince(since time.Time) bool {
	served := map[string]bool{}
	for _, sample := range slices.Backward(s.load.Samples()) {
		if sample.Done.Before(since) {
			break
		}
		if !sample.Failed() {
			served[sample.Tenant] = true
		}
	}
	return len(served) == len(s.bystanders)
}
