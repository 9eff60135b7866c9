package guard

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// longestTerm bounds a term or a block as it doubles, and priorsLast is how long
	// after a release the next term is still doubled.
	longestTerm = time.Hour
	priorsLast  = time.Hour
)

// inmate is a tenant with a reason, or several, to be in cells.
type inmate struct {
	Name string
	// Since orders the inmates: the earlier have cells of their own.
	Since board.Time

	// Conviction is this node's own, and Heard are other nodes', by their names.
	Conviction *conviction           `json:",omitempty"`
	Heard      map[string]Conviction `json:",omitempty"`
	// Hold is the operator's, Seal the store's, and Growth that of a big tenant.
	Hold, Seal *order  `json:",omitempty"`
	Growth     *growth `json:",omitempty"`

	trial *trial
	// crashes are what its latest crashes were serving, for signatures.
	crashes []scene
}

// conviction is a quarantine that this guard has decided on.
type conviction struct {
	Incident string
	Kind     wire.IncidentKind
	// It ends Term after the tenant Offended.
	Term     time.Duration
	Offended board.Time
	// Repeats counts the tenant's convictions before this one.
	Repeats int
	Blocks  []block `json:",omitempty"`
	// Blocked counts the blocks that it has had.
	Blocked int
}

// order is a quarantine that another has decided on.
type order struct{ Incident string }

// growth is a big tenant's stay in cells.
type growth struct {
	Incident string
	// Busy is when it last had a use for them.
	Busy board.Time
}

// prior is what is remembered of a tenant that has been released.
type prior struct {
	Convictions int
	Released    board.Time
}

func (in *inmate) standing() wire.Standing {
	switch {
	case in.Conviction != nil || len(in.Heard) > 0 || in.Hold != nil || in.Seal != nil:
		return wire.Quarantined
	case in.Growth != nil:
		return wire.Expanded
	case in.trial != nil:
		return wire.Suspected
	}
	return ""
}

// admit returns a tenant's record, which the caller is about to change. It returns
// nil where the node holds all the tenants that it can.
func (g *Guard) admit(tenant string) *inmate {
	in := g.Inmates[tenant]
	if in == nil && len(g.Inmates) < wire.MaxRulings {
		in = &inmate{Name: tenant, Since: g.now}
		g.Inmates[tenant] = in
	}
	g.moved = true
	return in
}

func (g *Guard) quarantined(tenant string) bool {
	in := g.Inmates[tenant]
	return in != nil && in.standing() == wire.Quarantined
}

// bySeniority returns the inmates, the earliest first.
func (g *Guard) bySeniority() []*inmate {
	return slices.SortedFunc(maps.Values(g.Inmates), func(a, b *inmate) int {
		return cmp.Or(cmp.Compare(a.Since, b.Since), cmp.Compare(a.Name, b.Name))
	})
}

// serveTerms ends what has run its time.
func (g *Guard) serveTerms() {
	for name, in := range g.Inmates {
		if c := in.Conviction; c != nil {
			if g.expireBlocks(c); g.since(c.Offended) >= c.Term {
				g.Priors[name] = prior{Convictions: c.Repeats + 1, Released: g.now}
				g.acquit(in, "released after "+c.Term.String()+" of good behaviour")
			}
		}
		if in.trial != nil && g.now >= in.trial.until {
			in.trial, g.moved = nil, true
		}
		if in.Growth != nil && g.since(in.Growth.Busy) >= shrinkAfter {
			g.shrink(in, "back on its shard, after "+shrinkAfter.String()+" of light load")
		}
		if in.standing() == "" {
			delete(g.Inmates, name)
			g.moved = true
		}
	}
}

// acquit ends this node's conviction of a tenant.
func (g *Guard) acquit(in *inmate, why string) {
	g.resolve(in.Conviction.Incident, why)
	in.Conviction, in.crashes, g.moved = nil, nil, true
}

func (g *Guard) shrink(in *inmate, why string) {
	g.resolve(in.Growth.Incident, why)
	in.Growth, g.moved = nil, true
}

func (g *Guard) rulings() wire.Rulings {
	rulings := wire.Rulings{}
	for i, c := range g.Seats {
		for _, name := range c.Tenants {
			in, ruling := g.Inmates[name], rulings[name]
			ruling.State, ruling.Cells, ruling.Blocks = in.standing(), append(ruling.Cells, g.Workers+i), in.blocks()
			rulings[name] = ruling
		}
	}
	return rulings
}
