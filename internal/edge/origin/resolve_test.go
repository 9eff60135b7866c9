package origin

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// slowResolver takes lookupTakes to give its answer: an address, or a way to fail.
type slowResolver struct {
	answer  atomic.Value
	lookups atomic.Int32
}

const lookupTakes = 100 * time.Millisecond

func (r *slowResolver) LookupNetIP(ctx context.Context, _, _ string) ([]netip.Addr, error) {
	r.lookups.Add(1)
	time.Sleep(lookupTakes)
	switch answer := r.answer.Load().(string); answer {
	case "silence":
		<-ctx.Done()
		return nil, &net.DNSError{IsTimeout: true}
	case "outage", "no such name":
		return nil, &net.DNSError{IsNotFound: answer != "outage"}
	default:
		return []netip.Addr{netip.MustParseAddr(answer)}, nil
	}
}

func outcome(a *addresses) string {
	start := time.Now()
	found, failure := a.get(start, time.Second, nil)
	if failure != nil {
		return fmt.Sprint(failure.Cause, " after ", time.Since(start))
	}
	return fmt.Sprint(found, " after ", time.Since(start))
}

func TestANameIsFollowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		resolver := new(slowResolver)
		a := newAddresses(resolver, "origin.test")
		for i, step := range []struct {
			pause        time.Duration
			answer, want string
			lookups      int32
		}{
			{0, "::ffff:192.0.2.1", "[192.0.2.1] after 100ms", 1},
			{time.Second, "192.0.2.2", "[192.0.2.1] after 0s", 1},
			{refreshAfter, "192.0.2.2", "[192.0.2.1] after 0s", 2},
			{0, "outage", "[192.0.2.2] after 0s", 2},
			{refreshAfter, "outage", "[192.0.2.2] after 0s", 3},
			{expireAfter, "outage", "[192.0.2.2] after 100ms", 4},
			{expireAfter, "192.0.2.3", "[192.0.2.3] after 100ms", 5},
			{expireAfter, "no such name", "dns_error after 100ms", 6},
			{0, "192.0.2.4", "dns_error after 0s", 6},
			{retryLookupAfter, "silence", "dns_timeout after 1s", 7},
			{lookupTimeout, "192.0.2.4", "[192.0.2.4] after 100ms", 8},
		} {
			resolver.answer.Store(step.answer)
			time.Sleep(step.pause)
			var crowd sync.WaitGroup
			for range 10 {
				crowd.Go(func() {
					if got := outcome(a); got != step.want {
						t.Errorf("step %d: got %s, want %s", i, got, step.want)
					}
				})
			}
			crowd.Wait()
			time.Sleep(2 * lookupTakes)
			if got := resolver.lookups.Load(); got != step.lookups {
				t.Fatalf("step %d: %d lookups, want %d", i, got, step.lookups)
			}
		}
	})
}

func TestAddressesTakeTurnsAndFailedOnesComeLast(t *testing.T) {
	all := []netip.Addr{netip.MustParseAddr("::a"), netip.MustParseAddr("::b"), netip.MustParseAddr("::c")}
	a := newAddresses(nil, "origin.test")
	a.shun(all[1])
	if got, want := fmt.Sprint(a.order(all), a.order(all)), "[::a ::c ::b] [::c ::a ::b]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
