package console

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// The overview shows this many of each.
const (
	overviewDomains  = 6
	overviewErrors   = 8
	overviewVersions = 4
)

const nodesPatience = 100 * time.Millisecond

type overview struct {
	documentHead
	Versions  []wire.Version
	Domains   domainList
	Incidents []wire.Incident
	// Errors is nil where NoErrors says why, or the nodes have yet to answer.
	Errors   *recentErrors
	NoErrors string
	// Traffic is nil where NoTraffic says why.
	Traffic   *trafficView
	NoTraffic string
}

func (c *Console) overviewRoutes(kind wire.Kind) {
	p := c.framed(kind, "", page{view: "overview", title: "Overview", every: documentEvery, load: loadOverview})
	c.get(tabPattern(kind, ""), func(v *visit) error {
		err := v.serve(p)
		// A tenant's token may be older than its tenant.
		if wire.IsStatus(err, http.StatusNotFound) && v.who.Scope == wire.ScopeTenant {
			return v.redirect(creationPath(kind))
		}
		return err
	})
}

func loadOverview(v *visit) (any, error) {
	o := &overview{documentHead: v.document}
	history, err := v.api.History(v.ctx, o.Ref, "", overviewVersions)
	if err != nil {
		return nil, err
	}
	if o.Versions = history.Items; !o.Tenant() || o.Deleted {
		return o, nil
	}
	if o.Domains, err = v.domains(wire.DomainFilter{Tenant: o.Name}, "", overviewDomains); err != nil {
		return nil, err
	}
	incidents, err := v.api.Incidents(v.ctx, wire.IncidentQuery{Tenant: o.Name, Limit: incidentsOfTenant})
	if err != nil {
		return nil, err
	}
	o.Incidents = incidents.Items
	if traffic, err := v.api.Traffic(v.ctx, o.Name, ""); err != nil {
		o.NoTraffic = problemOf(err).Detail
	} else {
		o.Traffic = &trafficView{traffic}
	}
	o.askForErrors(v)
	return o, nil
}

// forNodes returns the context for asking the nodes. A page is worth showing without them, so
// only its live updates wait for one that is slow.
func (v *visit) forNodes() (context.Context, context.CancelFunc) {
	if v.live {
		return context.WithCancel(v.ctx)
	}
	return context.WithTimeout(v.ctx, nodesPatience)
}

func (o *overview) askForErrors(v *visit) {
	ctx, cancel := v.forNodes()
	defer cancel()
	switch found, err := v.api.Errors(ctx, o.Name); {
	case ctx.Err() != nil:
	case err != nil:
		o.NoErrors = problemOf(err).Detail
	default:
		o.Errors = &recentErrors{Kinds: foldErrors(found.Items), Missing: found.Missing}
	}
}

type recentErrors struct {
	Kinds   []errorKind
	Missing []wire.TailNode
}

// errorKind is the latest error with some status, cause and origin. Others counts the earlier ones.
type errorKind struct {
	wire.EdgeError
	Others int
}

// foldErrors returns the first few kinds among errors that are newest first.
func foldErrors(all []wire.EdgeError) (kinds []errorKind) {
	for _, e := range all {
		alike := func(k errorKind) bool { return k.Status == e.Status && k.Cause == e.Cause && k.Origin == e.Origin }
		if i := slices.IndexFunc(kinds, alike); i >= 0 {
			kinds[i].Others++
		} else if len(kinds) < overviewErrors {
			kinds = append(kinds, errorKind{EdgeError: e})
		}
	}
	return kinds
}
