package acme

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Prover answers challenges, and foresees whether a CA would see the answer.
type Prover struct {
	Options
	Resolver Resolver
	// Publish returns once the nodes answer challenges, which withdraw ends.
	Publish func(context.Context, ...wire.Challenge) (withdraw func(), err error)
	// Edges returns the addresses that nodes say they have.
	Edges func(context.Context) []netip.Addr
	// Delegated, if set, is the name at the fleet's DNS servers that the one host of this Prover
	// delegates to. PublishText returns once they answer with a record, which withdraw ends.
	Delegated   string
	PublishText func(context.Context, wire.TextRecord) (withdraw func(), err error)
}

// Types returns those of challenge that could prove a host, in order of preference. Where
// nothing is checked, a delegation is the one way that is known to work.
func (p *Prover) Types(host string) []string {
	types := p.ChallengesFor(strings.HasPrefix(host, "*."))
	switch {
	case p.Delegated == "" || slices.Contains(types, DNS01):
		return types
	case p.Unchecked || len(p.Challenges) > 0 && p.Challenges[0] == DNS01:
		return append([]string{DNS01}, types...)
	}
	return append(types, DNS01)
}

// Present has a challenge answered until withdraw is called.
func (p *Prover) Present(ctx context.Context, host string, challenge Challenge) (withdraw func(), err error) {
	if challenge.Type != DNS01 {
		return p.Publish(ctx, wire.Challenge{Host: host, Type: challenge.Type, Token: challenge.Token, Answer: challenge.Answer})
	}
	if p.Delegated != "" {
		return p.PublishText(ctx, wire.TextRecord{Name: p.Delegated, Value: challenge.Answer})
	}
	name, err := p.Resolver.RecordName(ctx, host)
	if err != nil {
		return nil, err
	}
	withdraw = func() { p.removeRecord(ctx, name, challenge.Answer) }
	if err := p.DNS.Add(ctx, p.Resolver, name, challenge.Answer); err != nil {
		withdraw()
		return nil, err
	}
	return withdraw, nil
}

// Sweep removes a TXT value that a process which has ended may have left.
func (p *Prover) Sweep(ctx context.Context, host, value string) {
	if p.DNS == nil || p.Delegated != "" {
		return // The fleet's own records expire.
	}
	if name, err := p.Resolver.RecordName(ctx, host); err == nil {
		p.removeRecord(ctx, name, value)
	}
}

func (p *Prover) removeRecord(ctx context.Context, name, value string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lookupTimeout)
	defer cancel()
	_ = p.DNS.Remove(ctx, name, value) // One that stays does no harm.
}

// Way is how a host can be proved.
type Way struct {
	Type string
	// seen is where control has had an answer, if it has.
	seen netip.AddrPort
}

// Confirm waits until a challenge that is presented can be seen in the way that the host was checked.
// A node that lags would otherwise cost the order.
func (*Prover) Confirm(ctx context.Context, host string, way Way, challenge Challenge) error {
	deadline := time.Now().Add(confirmWithin)
	for pause := firstPoll; way.seen.IsValid() && visit(ctx, way.seen, host, challenge, lookupTimeout) != edgeAnswers; pause = min(2*pause, time.Second) {
		if time.Now().After(deadline) || !pace.Sleep(ctx, pause) {
			return fail(Elsewhere, "%s resolves to %s, where this edge has stopped answering; check the nodes there", host, way.seen.Addr())
		}
	}
	return nil
}

// Check returns the first of some types of challenge that a CA would find answered for a host.
// It asks no CA. Each of the host's addresses has patience to answer.
func (p *Prover) Check(ctx context.Context, host string, types []string, patience time.Duration) (way Way, err error) {
	if p.Unchecked {
		return Way{Type: types[0]}, nil
	}
	if types[0] == DNS01 {
		if err = p.checkRecord(ctx, host); err == nil {
			return Way{Type: DNS01}, nil
		}
	}
	others := slices.DeleteFunc(slices.Clone(types), func(kind string) bool { return kind == DNS01 })
	if len(others) == 0 {
		return way, err
	}
	if way, err = p.checkAddresses(ctx, host, others, patience); err != nil && slices.Index(types, DNS01) > 0 && p.checkRecord(ctx, host) == nil {
		return Way{Type: DNS01}, nil
	}
	return way, err
}

// checkRecord removes a value that is not there, which shows that one could be added.
func (p *Prover) checkRecord(ctx context.Context, host string) error {
	if p.Delegated != "" {
		return nil
	}
	name, err := p.Resolver.RecordName(ctx, host)
	if err != nil {
		return fail(Elsewhere, "%v; check the domain's name servers", err)
	}
	if err = p.DNS.Remove(ctx, name, rand.Text()); errors.Is(err, ErrForeignZone) {
		return fail(Elsewhere, "%v; make _acme-challenge.%s a CNAME to a name in one", err, strings.TrimPrefix(host, "*."))
	}
	return err
}

func (p *Prover) checkAddresses(ctx context.Context, host string, types []string, patience time.Duration) (Way, error) {
	lookup, cancel := context.WithTimeout(ctx, min(patience, lookupTimeout))
	addresses, err := p.Resolver.Addresses(lookup, host)
	cancel()
	if err != nil {
		return Way{}, fail(Elsewhere, "cannot look up %s: %v; check the domain's name servers", host, err)
	}
	if len(addresses) == 0 {
		return Way{}, fail(Elsewhere, "%s has no address in DNS; point it at the edge", host)
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	addresses = slices.Compact(addresses)
	addresses = addresses[:min(len(addresses), maxAddresses)]
	resolves := fmt.Sprintf("%s resolves to %s", host, strings.ReplaceAll(strings.Trim(fmt.Sprint(addresses), "[]"), " ", ", "))
	if slices.ContainsFunc(addresses, forbidden) {
		return Way{}, fail(Elsewhere, "%s, where no edge can be; point it at the edge", resolves)
	}
	var unreached, tried []string
	for _, kind := range types {
		best, seen, err := p.try(ctx, host, kind, addresses, patience)
		if err != nil || best == edgeAnswers {
			return Way{Type: kind, seen: seen}, err
		}
		for _, port := range p.ports(kind) {
			tried = append(tried, fmt.Sprint(port))
		}
		if best == nothingAnswers {
			unreached = append(unreached, kind)
		}
	}
	// Control may be unable to reach the nodes' own addresses, as behind NAT.
	if len(unreached) > 0 {
		edges := p.Edges(ctx)
		if !slices.ContainsFunc(addresses, func(address netip.Addr) bool { return !slices.Contains(edges, address) }) {
			return Way{Type: unreached[0]}, nil
		}
	}
	return Way{}, fail(Elsewhere, "%s, where this edge does not answer on port %s; point it at the edge alone", resolves, strings.Join(tried, " or "))
}
