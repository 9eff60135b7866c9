package steer

import (
	"fmt"
	"log/slog"
	"math"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// shedStep is how far a site's shed share moves before it is logged again.
const shedStep = 0.2

// diary logs what changes in the answers. The prober logs each node's health.
type diary struct {
	logger *slog.Logger
	// shed has the share that was last logged for each site that sheds.
	shed               map[string]float64
	onStandby, allDead bool
}

func (d *diary) noteRoll(last, next roll) {
	if last.fleet == nil || len(last.fleet.Nodes) != len(next.fleet.Nodes) {
		d.logger.Info("the fleet has changed", "nodes", len(next.fleet.Nodes))
	}
	drained := map[string]bool{}
	if last.fleet != nil {
		for _, node := range last.fleet.Nodes {
			drained[node.Name] = node.Drained
		}
	}
	for _, node := range next.fleet.Nodes {
		switch {
		case next.unlisted[node.Name] != nil && last.unlisted[node.Name] == nil:
			d.logger.Warn("control no longer lists a node, which is kept while it answers", "node", node.Name)
		case node.Drained && !drained[node.Name]:
			d.logger.Info("a node is drained", "node", node.Name)
		case !node.Drained && drained[node.Name]:
			d.logger.Info("a node is no longer drained", "node", node.Name)
		}
	}
}

func (d *diary) noteState(state wire.SteeringState, nodes int) {
	shed := map[string]float64{}
	for _, site := range state.Sites {
		if share := d.noteSite(site); share > 0 {
			shed[site.Name] = share
		}
	}
	allDead := nodes > 0 && len(state.Down) == nodes
	if allDead && !d.allDead {
		d.logger.Error("every node looks dead, so answers name them all")
	}
	if state.OnStandby && !d.onStandby {
		d.logger.Error("critical tenants are sent to the standby fleet")
	} else if !state.OnStandby && d.onStandby {
		d.logger.Info("critical tenants are no longer sent to the standby fleet alone")
	}
	d.shed, d.allDead, d.onStandby = shed, allDead, state.OnStandby
}

// noteSite returns the site's shed share as the log has it.
func (d *diary) noteSite(site wire.SiteState) float64 {
	logged := d.shed[site.Name]
	switch percent := func(part float64) string { return fmt.Sprintf("%.0f%%", 100*part) }; {
	case site.Standby:
		return 0
	case site.Shed > 0 && (logged == 0 || math.Abs(site.Shed-logged) >= shedStep):
		d.logger.Warn("a site's traffic is sent elsewhere", "site", site.Name, "shed", percent(site.Shed), "load", percent(site.Load), "healthy", site.Healthy)
	case site.Shed == 0 && logged > 0:
		d.logger.Info("a site has all its traffic again", "site", site.Name, "load", percent(site.Load))
	default:
		return logged
	}
	return site.Shed
}
