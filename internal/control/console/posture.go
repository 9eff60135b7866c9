package console

import (
	"strings"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// surveyedAtOnce is the most tenants that the page reads unasked. Each takes some microseconds.
const surveyedAtOnce = 2000

func (c *Console) postureRoutes() {
	c.page(prefix+"posture", page{view: "posture", title: "Posture", section: "posture", load: loadPosture})
}

type postureReport struct {
	*wire.Posture
	// Unread counts the tenants that were left out, for speed.
	Unread int
	// Failed have errors, Warned only warnings, and Passed neither.
	Failed, Warned, Passed []wire.PostureCheck
}

// Goals are those that can be chosen.
func (postureReport) Goals() []string { return []string{"node", "zone", "site", "fleet"} }

func loadPosture(v *visit) (_ any, err error) {
	var report postureReport
	asked := v.r.URL.Query()
	query := wire.PostureQuery{Goal: asked.Get("goal"), Tenant: strings.TrimSpace(asked.Get("tenant")), Check: asked.Get("check"), After: asked.Get("after")}
	if query.Check != "" {
		query.Limit = listRows
	} else if query.Tenant == "" && !asked.Has("all") && v.who.Scope != wire.ScopeTenant {
		status, err := v.api.Status(v.ctx)
		if err != nil {
			return nil, err
		}
		if status.Tenants > surveyedAtOnce {
			query.FleetOnly, report.Unread = true, status.Tenants
		}
	}
	if report.Posture, err = v.api.Posture(v.ctx, query); err != nil {
		return nil, err
	}
	for _, check := range report.Checks {
		group := &report.Passed
		if check.Errors > 0 {
			group = &report.Failed
		} else if check.Warnings > 0 {
			group = &report.Warned
		}
		*group = append(*group, check)
	}
	return report, nil
}

// subjectPath returns the page of a finding's subject, or "" if it has none.
func subjectPath(subject string) string {
	if kind, name, _ := strings.Cut(subject, "/"); kind == string(wire.KindTenant) || kind == string(wire.KindTemplate) {
		return documentPath(wire.Ref{Kind: wire.Kind(kind), Name: name})
	}
	return ""
}
