package origin

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/share"
)

const (
	// A name in use is looked up again, in the background, every refreshAfter.
	refreshAfter = 5 * time.Second
	// After expireAfter without use, the next request waits for a new answer.
	expireAfter = 30 * time.Second
	// retryLookupAfter spaces out the lookups of a name that has no address.
	retryLookupAfter = time.Second
	lookupTimeout    = 10 * time.Second
	// askAgainAfter spaces out the tries of a tenant that has too many lookups.
	askAgainAfter = 20 * time.Millisecond
	// shunFor is how long an address that failed is tried last.
	shunFor = 30 * time.Second
)

// Resolver finds a name's addresses. A *net.Resolver is one.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// addresses follows one name. There is one lookup at a time, however many wait.
type addresses struct {
	resolver Resolver
	host     string
	// literal is set, for good, where host is an IP address.
	literal []netip.Addr

	mu      sync.Mutex
	current []netip.Addr // replaced, never changed
	err     error
	checked time.Time
	lookup  chan struct{} // closed when the lookup under way ends
	turn    int
	failed  map[netip.Addr]time.Time
}

func newAddresses(resolver Resolver, host string) *addresses {
	a := &addresses{resolver: resolver, host: host}
	if address, err := netip.ParseAddr(host); err == nil {
		a.literal = []netip.Addr{address.Unmap()}
	}
	return a
}

// get returns the name's addresses, waiting up to timeout if it has none to trust.
// A lookup that it starts is account's. Where that has too many, it waits too, and leaves
// the name to any other tenant that needs it.
func (a *addresses) get(now time.Time, timeout time.Duration, account *share.Account) ([]netip.Addr, *message.Failure) {
	if a.literal != nil {
		return a.literal, nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	age, known := now.Sub(a.checked), len(a.current) > 0
	for a.lookup == nil && (age > refreshAfter || !known && age > retryLookupAfter) {
		if account.BeginLookup() {
			a.lookup = make(chan struct{})
			go a.refresh(account)
			break
		}
		if known && (age <= expireAfter || timeout <= 0) {
			break
		} else if timeout <= 0 {
			return nil, &message.Failure{Cause: message.DNSTimeout, Retry: message.Always, Err: errors.New("too many lookups to ask for " + a.host)}
		}
		a.mu.Unlock()
		time.Sleep(askAgainAfter)
		a.mu.Lock()
		timeout -= askAgainAfter
		age, known = now.Sub(a.checked), len(a.current) > 0
	}
	if lookup := a.lookup; lookup != nil && (age > expireAfter || !known) {
		a.mu.Unlock()
		select {
		case <-lookup:
		case <-time.After(timeout):
		}
		a.mu.Lock()
	}
	var dns *net.DNSError
	switch {
	case len(a.current) > 0:
		return a.current, nil
	case a.lookup != nil || errors.As(a.err, &dns) && dns.IsTimeout:
		return nil, &message.Failure{Cause: message.DNSTimeout, Retry: message.Always, Err: errors.New("no answer for " + a.host)}
	}
	return nil, &message.Failure{Cause: message.DNSError, Retry: message.Always, Err: a.err}
}

func (a *addresses) refresh(account *share.Account) {
	defer account.EndLookup()
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	found, err := a.resolver.LookupNetIP(ctx, "ip", a.host)
	for i := range found {
		found[i] = found[i].Unmap()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	// An outage of DNS leaves the last answer in use; only a real answer replaces it.
	var dns *net.DNSError
	if err == nil || errors.As(err, &dns) && dns.IsNotFound {
		a.current = found
	}
	for address, when := range a.failed {
		if time.Since(when) > shunFor {
			delete(a.failed, address)
		}
	}
	a.err, a.checked = err, time.Now()
	close(a.lookup)
	a.lookup = nil
}

// order returns all in the order to dial them: each takes its turn at being first,
// and those that failed lately come last.
func (a *addresses) order(all []netip.Addr) []netip.Addr {
	if len(all) == 1 {
		return all
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	first := a.turn % len(all)
	a.turn++
	ordered := slices.Concat(all[first:], all[:first])
	slices.SortStableFunc(ordered, func(x, y netip.Addr) int { return a.failed[x].Compare(a.failed[y]) })
	return ordered
}

func (a *addresses) shun(address netip.Addr) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.failed == nil {
		a.failed = map[netip.Addr]time.Time{}
	}
	a.failed[address] = time.Now()
}
