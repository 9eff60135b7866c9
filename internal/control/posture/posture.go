// Package posture judges a fleet and its tenants against a goal: the largest loss
// that they are to survive.
//
// It reads no store and no clock. A Review is shown the facts, a tenant at a time, and
// its memory grows with the templates and the size of a page, not with the tenants.
// A check that lacks evidence says so, and does not pass.
package posture

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// goal is a loss to survive. Each includes those before it.
type goal int

const (
	goalNode goal = iota
	goalZone
	goalSite
	goalFleet
)

var goalNames = [...]string{"node", "zone", "site", "fleet"}

func (g goal) String() string { return goalNames[g] }

// Source is the kind of facts that a check is made from.
type Source int

// The sources. Each has a method of Review.
const (
	FromFleet Source = iota
	FromTenants
	FromCertificates
)

// The IDs of the checks. Users' scripts hold them, so none changes.
const (
	singleNode    = "single-node"
	deadNode      = "dead-node"
	nodeCapacity  = "node-capacity"
	noCanary      = "no-canary"
	thinStage     = "thin-stage"
	singleZone    = "single-zone"
	zoneCapacity  = "zone-capacity"
	singleSite    = "single-site"
	siteCapacity  = "site-capacity"
	singleDNS     = "single-dns"
	noPublicIP    = "no-public-ip"
	noStandby     = "no-standby"
	standbySite   = "standby-site"
	oldDrain      = "old-drain"
	staleBackup   = "stale-backup"
	noDrill       = "no-drill"
	singleOrigin  = "single-origin"
	noProbe       = "no-probe"
	originZone    = "origin-zone"
	notCritical   = "not-critical"
	notOnStandby  = "not-on-standby"
	expiringCerts = "expiring-certificate"
)

// check is one row of the catalogue. least is the first goal that needs it.
type check struct {
	id     string
	least  goal
	source Source
}

// catalogue is in the order of a report.
var catalogue = [...]check{
	{singleNode, goalNode, FromFleet},
	{deadNode, goalNode, FromFleet},
	{nodeCapacity, goalNode, FromFleet},
	{noCanary, goalNode, FromFleet},
	{thinStage, goalNode, FromFleet},
	{singleZone, goalZone, FromFleet},
	{zoneCapacity, goalZone, FromFleet},
	{singleSite, goalSite, FromFleet},
	{siteCapacity, goalSite, FromFleet},
	{singleDNS, goalNode, FromFleet},
	{noPublicIP, goalSite, FromFleet},
	{noStandby, goalFleet, FromFleet},
	{standbySite, goalFleet, FromFleet},
	{oldDrain, goalNode, FromFleet},
	{staleBackup, goalNode, FromFleet},
	{noDrill, goalNode, FromFleet},
	{singleOrigin, goalNode, FromTenants},
	{noProbe, goalNode, FromTenants},
	{originZone, goalZone, FromTenants},
	{notCritical, goalFleet, FromTenants},
	{notOnStandby, goalFleet, FromTenants},
	{expiringCerts, goalNode, FromCertificates},
}

// Review is one run of the checks. It belongs to one goroutine.
type Review struct {
	settings
	now time.Time
	// ledgers has the checks that run, by ID.
	ledgers map[string]*ledger

	tenants, groups, critical, certificates int
}

// New begins a review. Its error is a *QueryError.
func New(query wire.PostureQuery, now time.Time) (*Review, error) {
	s, err := readQuery(query)
	if err != nil {
		return nil, err
	}
	r := &Review{settings: s, now: now, ledgers: map[string]*ledger{}}
	for _, c := range catalogue {
		if s.runs(c) {
			r.ledgers[c.id] = &ledger{limit: s.limit, after: query.After, shared: map[string]*wire.Finding{}}
		}
	}
	return r, nil
}

// Needs reports whether any check that runs is made from a source.
func (r *Review) Needs(source Source) bool {
	return slices.ContainsFunc(catalogue[:], func(c check) bool { return c.source == source && r.ledgers[c.id] != nil })
}

// NeedsStandby reports whether Tenant.Standby is read.
func (r *Review) NeedsStandby() bool { return r.ledgers[notOnStandby] != nil }

// Report ends the review.
func (r *Review) Report() wire.Posture {
	r.sumUpTenants()
	r.sumUpCertificates()
	report := wire.Posture{Goal: r.goal.String(), Tenant: r.tenant, Met: true, Time: r.now.UTC(), Tenants: r.tenants}
	for _, c := range catalogue {
		if l := r.ledgers[c.id]; l != nil {
			outcome := l.close(c.id)
			report.Checks, report.Met = append(report.Checks, outcome), report.Met && outcome.Errors == 0
		}
	}
	for text, used := range r.ignores {
		if id, _, narrow := strings.Cut(text, ":"); narrow && !used && r.ledgers[id] != nil {
			report.UnusedIgnores = append(report.UnusedIgnores, text)
		}
	}
	slices.Sort(report.UnusedIgnores)
	return report
}

// saw sets what a check says if it has no findings.
func (r *Review) saw(id, summary string) {
	if l := r.ledgers[id]; l != nil {
		l.summary = summary
	}
}

// find enters a finding, which by default is an error that is known. Ignoring any of
// aliases ignores it too.
func (r *Review) find(f wire.Finding, aliases ...string) {
	if l := r.admit(&f, aliases...); l != nil {
		l.add(f)
	}
}

// admit completes a finding, and returns its ledger unless it is not to be entered.
func (r *Review) admit(f *wire.Finding, aliases ...string) *ledger {
	l := r.ledgers[f.ID]
	if l == nil {
		return nil
	}
	if r.ignored(f.ID, append(aliases, f.Subject)) {
		l.ignored++
		return nil
	}
	f.Severity, f.State = cmp.Or(f.Severity, wire.SeverityError), cmp.Or(f.State, wire.PostureFail)
	return l
}
