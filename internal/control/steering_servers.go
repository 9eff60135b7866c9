package control

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// recordPatience is how long a DNS server's request waits for its own record.
	recordPatience = 250 * time.Millisecond
	// hangUpGrace is how long a server that has closed its request has to make another.
	hangUpGrace  = 2 * time.Second
	maxNameBytes = 253
)

// checkFleetRequest also puts the request in normal form, and cuts its lists to their limit.
func checkFleetRequest(r *wire.FleetRequest) error {
	r.Domain = strings.ToLower(strings.TrimSuffix(r.Domain, "."))
	r.Sites, r.Down = r.Sites[:min(len(r.Sites), wire.MaxReportItems)], r.Down[:min(len(r.Down), wire.MaxReportItems)]
	switch {
	case r.Server == "" || len(r.Server) > maxNameBytes:
		return refuse(Invalid, "server", "a DNS server's name has from 1 to %d bytes; correct its --name", maxNameBytes)
	case !isDNSName(r.Domain):
		return refuse(Invalid, "domain", "%.64q is not a zone; give the DNS server a --domain such as edge.example.com", r.Domain)
	case r.TTL < 0:
		return refuse(Invalid, "ttl", "a TTL cannot be negative; correct the DNS server's --ttl")
	}
	return nil
}

// isDNSName reports whether a name in lower case can be written in a zone file as it is.
func isDNSName(name string) bool {
	for label := range strings.SplitSeq(name, ".") {
		if label == "" || len(label) > 63 || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return false
		}
	}
	return len(name) <= maxNameBytes
}

// hearDNSServer records a request. The server gets its fleet even if the store takes no
// writes. The result is to be called if the server closes the request.
func (s *Service) hearDNSServer(ctx context.Context, request wire.FleetRequest, has fleetTag) (hungUp func()) {
	now := s.now()
	record := store.DNSRequest{Server: request.Server, State: request.SteeringState, Heard: now, Expires: now.Add(wire.DNSServerTimeout)}
	batch := s.writeNotice(func(tx *store.Tx) error {
		current, err := s.fleetTag(tx)
		if err != nil {
			return err
		}
		saved := record
		// Any other tag is from another store, or from a future that this one has lost.
		if has.seq < current.seq || has.seq == current.seq && has.bearing == current.bearing {
			saved.Seq = has.seq
		}
		if zones, err := tx.Zones(now); err != nil {
			return err
		} else if !slices.Contains(zones, request.Domain) {
			tx.Stir() // Wildcards may be waiting for a zone.
		}
		if err := tx.SaveDNSRequest(saved); err != nil {
			return err
		}
		return tx.ExpireTexts(now)
	})
	ctx, cancel := context.WithTimeout(ctx, recordPatience)
	defer cancel()
	_ = batch.wait(ctx)
	return func() {
		s.writeNotice(func(tx *store.Tx) error { return tx.ExpireDNSRequest(record, s.now().Add(hangUpGrace)) })
	}
}

// forgetDNSServer is Forget for a name that is no node's.
func (s *Service) forgetDNSServer(tx *store.Tx, name string, actor Actor) error {
	servers, err := tx.DNSServers(s.now())
	i := slices.IndexFunc(servers, func(server wire.DNSServer) bool { return server.Name == name })
	switch {
	case err != nil:
		return err
	case i < 0:
		return refuse(NotFound, "name", "there is no node %q; `bulkhead status` lists them", name)
	case servers[i].Live:
		return refuse(Conflict, "name", "DNS server %q is running, or was in the last %v; stop it first", name, wire.DNSServerTimeout)
	}
	if err := tx.RemoveDNSServer(name); err != nil {
		return err
	}
	return audit(tx, actor, "forget", "dns/"+name, "")
}
