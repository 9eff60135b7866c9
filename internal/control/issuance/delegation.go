package issuance

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/acme"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	challengePrefix = "_acme-challenge."
	labelBytes      = 12
)

// DelegationLabel is the label, below a DNS server's zone, that a host is told to delegate its
// challenges to. It serves that tenant alone, so a forgotten CNAME is of no use to the next.
func DelegationLabel(tenant, host string) string {
	return digestLabel(tenant + " " + strings.TrimPrefix(host, "*."))
}

// UpdatedLabel is that for a zone which control updates by RFC 2136.
func UpdatedLabel(host string) string { return digestLabel(strings.TrimPrefix(host, "*.")) }

func digestLabel(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "_" + hex.EncodeToString(sum[:labelBytes])
}

// ZoneOf returns the closest of some zones around a name, or "".
func ZoneOf(name string, zones []string) (closest string) {
	for _, zone := range zones {
		if strings.HasSuffix("."+name, "."+zone) && len(zone) > len(closest) {
			closest = zone
		}
	}
	return closest
}

// seekDelegation has the job's DNS-01 answered by the fleet's DNS servers, if the host delegates
// to them. That it does not is an error only where no other challenge could prove the host.
func (j *job) seekDelegation(ctx context.Context) (err error) {
	if len(j.zones) == 0 || !j.ACME.Allows(acme.DNS01) {
		return nil
	}
	if j.prover.Delegated, err = j.delegation(ctx); len(j.types()) > 0 {
		return nil
	}
	return err
}

// delegation returns the name at which the host's TXT record is to be, or else why there is none.
func (j *job) delegation(ctx context.Context) (string, error) {
	asked := challengePrefix + strings.TrimPrefix(j.host, "*.")
	elsewhere := func(format string, args ...any) error {
		return &acme.Failure{Cause: acme.Elsewhere, Text: fmt.Sprintf(format, args...)}
	}
	lookup, cancel := context.WithTimeout(ctx, j.patience())
	defer cancel()
	name, err := j.Resolver.RecordNameWithin(lookup, j.host, func(name string) bool { return ZoneOf(strings.TrimSuffix(name, "."), j.zones) != "" })
	if err != nil {
		return "", elsewhere("%v; check the domain's name servers", err)
	}
	name = strings.TrimSuffix(name, ".")
	zone := ZoneOf(name, j.zones)
	if zone == "" {
		return "", elsewhere("%s is not delegated to the edge; make it a CNAME to %s.%s", asked, DelegationLabel(j.tenant, j.host), AdvisedZone(j.zones, j.Zone))
	}
	j.misdelegated = j.Store.Read(ctx, func(tx *store.Tx) error {
		if own, err := j.owns(tx, strings.TrimSuffix(strings.TrimSuffix(name, zone), ".")); err != nil {
			return err
		} else if !own {
			return elsewhere("%s leads to a name that may be for another tenant or host; make it a CNAME to %s.%s", asked, DelegationLabel(j.tenant, j.host), zone)
		}
		live, _, err := tx.DNSUptake(zone, 0, time.Now())
		if live == 0 && err == nil {
			return elsewhere("no DNS server of %s is in touch with control; start one", zone)
		}
		return err
	})
	if j.misdelegated != nil {
		return "", j.misdelegated
	}
	return name, nil
}

// AdvisedZone returns the one of some zones that hosts are told to delegate to: that around a
// preferred name, or else the first.
func AdvisedZone(zones []string, preferred string) string {
	if zone := ZoneOf(preferred, zones); zone != "" || len(zones) == 0 {
		return zone
	}
	return zones[0]
}

// owns reports whether the host may be proved at some labels below a zone. It may not at one
// that was made for another tenant or host, nor at another tenant's name, which is where that
// tenant's wildcard CNAME leads every challenge below it.
func (j *job) owns(tx *store.Tx, labels string) (bool, error) {
	name := strings.TrimPrefix(labels, challengePrefix)
	if labels == DelegationLabel(j.tenant, j.host) || name == j.tenant {
		return true, nil
	}
	if digest, err := hex.DecodeString(strings.TrimPrefix(labels, "_")); err == nil && len(digest) == labelBytes && labels[0] == '_' && labels != UpdatedLabel(j.host) {
		return false, nil
	}
	if head, err := tx.Head(wire.TenantRef(name)); head.Version != 0 || err != nil {
		return false, err
	}
	// A host and its wildcard share one CNAME, and this one does not say which of two tenants made it.
	twin, wildcard := strings.CutPrefix(j.host, "*.")
	if !wildcard {
		twin = "*." + twin
	}
	holder, err := tx.Holder(twin)
	return holder == "" || holder == j.tenant, err
}
