package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	drainPollEvery = 200 * time.Millisecond
	// serversReturnWithin is how long DNS servers that are all silent have to find a control that has just started.
	serversReturnWithin = 5 * time.Second
)

// dnsUptake is how far a change has come among the DNS servers.
type dnsUptake struct {
	live int
	// lagging and silent name the servers that lack it, by whether they are live.
	lagging, silent []string
	// ttl is the longest of those that are live or have it.
	ttl time.Duration
}

func uptakeOf(servers []wire.DNSServer, seq uint64) (u dnsUptake) {
	for _, server := range servers {
		if !server.Live && server.Applied < seq {
			u.silent = append(u.silent, server.Name)
			continue
		}
		if u.live, u.ttl = u.live+1, max(u.ttl, server.TTL); server.Applied < seq {
			u.lagging = append(u.lagging, server.Name)
		}
	}
	return u
}

// awaitDNS waits until every live DNS server has a change and, for a drain, until the answers
// that they gave before have expired. It reports false where there is no server.
func (c *drainCommand) awaitDNS(ctx context.Context, con *console, client *wire.Client, change *wire.DrainChange) (bool, error) {
	progress := con.progress()
	defer progress.clear()
	// taken is since when every server has had it.
	for began, taken := time.Now(), (time.Time{}); ; time.Sleep(drainPollEvery) {
		late := time.Since(began) > c.Timeout
		list, err := client.Drains(ctx)
		if err != nil && late {
			return false, fmt.Errorf("the change is stored, but control cannot say whether the DNS servers have it: %w", err)
		} else if err != nil {
			progress.note("Waiting for control")
			continue
		}
		u := uptakeOf(list.DNSServers, change.Seq)
		switch {
		case slices.ContainsFunc(list.Items, func(d wire.Drain) bool { return d.DrainTarget == change.DrainTarget }) == c.Undo:
			return false, fmt.Errorf("someone has reversed the change to %s meanwhile; `bulkhead audit` says who", change.DrainTarget)
		case len(list.DNSServers) == 0:
			con.warnf("Control knows no DNS server, so only /readyz on --health tells clients' load balancers of this.")
			return false, nil
		case u.live == 0 && (late || time.Since(began) > serversReturnWithin):
			return false, fmt.Errorf("the change is stored, but control is out of touch with %s; start them, or `bulkhead forget` those that are gone", nameSome(u.silent, "DNS server"))
		case len(u.lagging) > 0 && late:
			return false, fmt.Errorf("the change is stored, but has not reached %s; see their logs, and run this again to wait on", nameSome(u.lagging, "DNS server"))
		case u.live == 0 || len(u.lagging) > 0:
			taken = time.Time{}
			progress.show("DNS servers that have it", u.live-len(u.lagging), len(list.DNSServers))
			continue
		case taken.IsZero():
			taken = time.Now()
		}
		if left := u.ttl - time.Since(taken); left > 0 && !c.Undo {
			progress.note(fmt.Sprintf("Waiting %v for earlier DNS answers to expire", left.Truncate(time.Second)+time.Second))
			continue
		}
		if progress.clear(); len(u.silent) > 0 {
			con.warnf("Control is out of touch with %s. One that still runs does not know of this change.", nameSome(u.silent, "DNS server"))
		}
		return true, nil
	}
}
