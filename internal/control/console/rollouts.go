package console

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

func (c *Console) rolloutRoutes() {
	c.page(prefix+"rollouts", page{view: "rollouts", title: "Rollouts", section: "rollouts", every: time.Second, load: loadRollouts})
	c.page(prefix+"rollouts/{id}", page{view: "rollout", section: "rollouts", every: time.Second, load: func(v *visit) (any, error) {
		rollout, err := v.api.Rollout(v.ctx, v.r.PathValue("id"))
		if err == nil {
			v.title = fmt.Sprintf("Rollout of %s, version %d", rollout.Name, rollout.Version)
		}
		return rollout, err
	}})
}

func rolloutPath(id string) string { return prefix + "rollouts/" + url.PathEscape(id) }

type rolloutList struct {
	*wire.RolloutPage
	// Rolling are the oldest of those under way, and Waiting counts the rest.
	Rolling []wire.Rollout
	Waiting int
	// Platform are the versions of platform data that are rolling or held.
	Platform []wire.Rollout
	// Failed are those of the last day, in a list of every tenant's.
	Failed []wire.Rollout
}

func loadRollouts(v *visit) (_ any, err error) {
	var list rolloutList
	tenant, after := strings.TrimSpace(v.r.URL.Query().Get("tenant")), v.r.URL.Query().Get("after")
	if list.RolloutPage, err = v.api.Rollouts(v.ctx, tenant, after, listRows); err != nil || after != "" {
		return list, err
	}
	if tenant != "" || v.who.Scope == wire.ScopeTenant {
		list.Rolling = slices.DeleteFunc(slices.Clone(list.Items), func(r wire.Rollout) bool { return r.State != wire.Rolling })
		return list, nil
	}
	status, err := v.api.Status(v.ctx)
	if err != nil {
		return nil, err
	}
	list.Rolling, list.Waiting, list.Failed = status.Rollouts, status.Rolling-len(status.Rollouts), status.Failed
	for _, kind := range status.Data {
		for _, d := range kind.Newer {
			if d.State == wire.Rolling || d.State == wire.Unconfirmed {
				list.Platform = append(list.Platform, wire.Rollout{
					Ref: wire.Ref{Name: string(d.Kind)}, Version: d.Version, State: wire.Rolling, Reason: d.Reason, Created: d.Created, Actor: d.Actor, Stages: d.Stages,
				})
			}
		}
	}
	return list, nil
}

// step is one box in the picture of a rollout.
type step struct{ Name, State, Tone, Detail string }

// rolloutSteps returns a rollout's way. Control keeps its stages only while it rolls.
func rolloutSteps(r wire.Rollout) []step {
	steps := []step{{"Control", "Accepted", "good", r.Created.UTC().Format("15:04:05 UTC")}}
	for _, stage := range r.Stages {
		steps = append(steps, stageStep(stage))
	}
	switch r.State {
	case wire.Rolling:
		return append(steps, step{"Everywhere", "Not yet", "", ""})
	case wire.Rejected:
		return append(steps, step{"Nodes", "Rejected", "bad", "No node served it"})
	case wire.RolledBack:
		return append(steps, step{"Nodes", "Served", "good", "In one stage or more"}, step{"Everywhere", "Rolled back", "bad", "It is no longer served"})
	}
	if r.Landed.IsZero() {
		return append(steps, step{"Everywhere", "Overtaken", "good", "A newer version is live"})
	}
	return append(steps, step{"Every stage", "Passed", "good", "In " + duration(r.Landed.Sub(r.Created))},
		step{"Everywhere", "Live", "good", r.Landed.UTC().Format("15:04:05 UTC")})
}

func stageStep(stage wire.StageProgress) step {
	s := step{
		Name: fmt.Sprint("Stage ", stage.Stage), State: strings.TrimSuffix(sentence(string(stage.State)), "."), Tone: "info",
		Detail: fmt.Sprintf("%d of %s live", stage.LiveNodes, count(stage.Nodes, "node")),
	}
	if left := time.Until(stage.Until); stage.State == wire.StageBaking && left > 0 {
		s.State += ", " + duration((left + time.Second - 1).Truncate(time.Second)) + " left"
	}
	if stage.Tenants > 1 {
		s.Detail += fmt.Sprintf(" · serves %s of %s", figures(float64(stage.Serving)), count(stage.Tenants, "tenant"))
	}
	switch {
	case stage.State == wire.StagePassed:
		s.Tone = "good"
	case stage.LiveNodes == 0:
		s.Tone = "warn"
	case stage.State == wire.StagePending:
		s.Tone = ""
	}
	return s
}
