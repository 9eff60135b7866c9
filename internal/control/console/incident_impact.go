package console

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// impact is whose shards lie on the shared workers that an incident struck on its node.
type impact struct {
	Struck []int
	// Unknown says why there are no figures.
	Unknown  string
	Counting bool
	// Whole had all their workers struck, Part some, and None none. The culprit is in no group.
	Whole, Part, None crowd
	// Layers counts the nodes of the site, and Twins have the culprit's very shard on each of them.
	Layers int
	Twins  *wire.CensusGroup
	// Asked is the answer about one tenant.
	Asked *exposure
}

// crowd is a group of tenants, and its part of a bar.
type crowd struct {
	wire.CensusGroup
	Share float64
	Left  float64
}

// More counts those that Sample leaves out.
func (c crowd) More() int { return max(c.Count-len(c.Sample), 0) }

// Span returns the x and the width of its part of the bar.
func (c crowd) Span() [2]string { return [2]string{share(c.Left), share(c.Share)} }

// exposure is how one tenant's shard lies. Problem says why that is not known.
type exposure struct {
	Tenant, Problem string
	Shard           []int
	Struck          int
}

// struckWorkers returns the shared workers of its own node that an incident's evidence names.
func struckWorkers(incident *wire.Incident) (workers []int) {
	for _, e := range incident.Evidence {
		var index int
		if _, err := fmt.Sscanf(e.Process, "worker %d", &index); err == nil && e.Node == incident.Node {
			workers = append(workers, index)
		}
	}
	slices.Sort(workers)
	return slices.Compact(workers)
}

// loadImpact never fails: whoever was paged needs the rest of the page.
func loadImpact(v *visit, incident *wire.Incident) *impact {
	i := &impact{Struck: struckWorkers(incident)}
	if len(i.Struck) == 0 {
		return i
	}
	census, err := v.api.TenantsOn(v.ctx, incident.Node, i.Struck, censusWait)
	if err != nil {
		i.Unknown = problemOf(err).Detail
		return i
	}
	i.Counting, i.Whole.CensusGroup, i.Part.CensusGroup, i.None.CensusGroup = census.Counting, census.All, census.Part, census.None
	if incident.Tenant != "" {
		i.leaveOut(i.expose(v, incident.Tenant, incident.Node, census.Site))
		if mates, err := v.api.Neighbours(v.ctx, incident.Tenant, census.Site, censusWait); err == nil {
			i.Layers, i.Twins, i.Counting = len(mates.Layers), &mates.All, i.Counting || mates.Counting
		}
	}
	if name := strings.TrimSpace(v.r.URL.Query().Get("tenant")); name != "" {
		i.Asked = i.expose(v, name, incident.Node, census.Site)
	}
	total, left := max(i.Whole.Count+i.Part.Count+i.None.Count, 1), 0.0
	for _, c := range []*crowd{&i.Whole, &i.Part, &i.None} {
		c.Left, c.Share = left, float64(c.Count)/float64(total)
		left += c.Share
	}
	return i
}

func (i *impact) expose(v *visit, tenant, node, site string) *exposure {
	e := &exposure{Tenant: tenant}
	picture, err := v.api.Picture(v.ctx, wire.PictureQuery{Tenant: tenant, Site: site, Limit: wire.MaxPageItems})
	if err != nil {
		e.Problem = problemOf(err).Detail
		return e
	}
	if at := slices.IndexFunc(picture.Items, func(n wire.NodePicture) bool { return n.Name == node }); at >= 0 {
		e.Shard = picture.Items[at].Shard
	}
	if len(e.Shard) == 0 {
		e.Problem = "its shard on this node is not known"
	}
	for _, worker := range e.Shard {
		if slices.Contains(i.Struck, worker) {
			e.Struck++
		}
	}
	return e
}

func (i *impact) leaveOut(culprit *exposure) {
	group := &i.Part
	switch {
	case culprit.Problem != "":
		return
	case culprit.Struck == len(culprit.Shard):
		group = &i.Whole
	case culprit.Struck == 0:
		group = &i.None
	}
	group.Count = max(group.Count-1, 0)
	group.Sample = slices.DeleteFunc(group.Sample, func(name string) bool { return name == culprit.Tenant })
}
