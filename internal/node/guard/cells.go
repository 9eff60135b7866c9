package guard

import (
	"fmt"
	"slices"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// mostGrowthCells bounds one big tenant's cells. On more cores, each has more threads.
const mostGrowthCells = 8

// cell is the plan for a cell's seat, and whom it is for.
type cell struct {
	Cell
	// Key says which party it is, from one arrangement to the next.
	Key     string
	Tenants []string
	// Shared says that it is for more than one tenant, even if only one is left.
	Shared bool

	failures int
	// reported is when its lasting misconduct was last put in an incident.
	reported board.Time
}

// cellAt returns the cell whose process has this seat and tenure, or nil.
func (g *Guard) cellAt(seat int, tenure uint64) *cell {
	if i := seat - g.Workers; i >= 0 && i < len(g.Seats) && g.Seats[i].Purpose != Unused && g.Seats[i].Tenure == tenure {
		return &g.Seats[i]
	}
	return nil
}

func (g *Guard) newTenure() uint64 {
	g.Tenures++
	return g.Tenures
}

// arrange gives each inmate its cells. A party that stays the same keeps its process.
func (g *Guard) arrange() {
	wanted, old := g.wanted(), g.Seats
	g.Seats = make([]cell, g.Cells)
	var homeless []cell
	for _, c := range wanted {
		i := slices.IndexFunc(old, func(o cell) bool { return o.Key == c.Key })
		if i < 0 || i >= g.Cells {
			homeless = append(homeless, c)
			continue
		}
		// A process's priority can be lowered, and never raised.
		if o := old[i]; o.Purpose <= c.Purpose && o.Threads == c.Threads {
			c.Tenure, c.NotBefore, c.failures, c.reported = o.Tenure, o.NotBefore, o.failures, o.reported
		} else {
			c.Tenure = g.newTenure()
		}
		g.Seats[i] = c
	}
	// A seat that was empty comes first: one that has just been left has a process draining.
	for _, wasEmpty := range []bool{true, false} {
		for i := range g.Seats {
			if len(homeless) > 0 && g.Seats[i].Purpose == Unused && wasEmpty == (i >= len(old) || old[i].Purpose == Unused) {
				g.Seats[i], homeless = homeless[0], homeless[1:]
				g.Seats[i].Tenure = g.newTenure()
			}
		}
	}
}

// wanted returns the cells that there are to be, in no more than the node's seats.
func (g *Guard) wanted() []cell {
	var custody, trials []cell
	var big []string
	parties := map[string]int{}
	for _, in := range g.bySeniority() {
		switch standing := in.standing(); {
		case standing == wire.Quarantined:
			custody = append(custody, solo(in.Name, 0, Custody, 1))
		case standing == wire.Expanded:
			big = append(big, in.Name)
		case in.trial.party == "":
			trials = append(trials, solo(in.Name, 0, Trial, 1))
		case parties[in.trial.party] == 0:
			trials = append(trials, cell{Cell: Cell{Purpose: Trial, Threads: 1}, Key: in.trial.party, Shared: true})
			parties[in.trial.party] = len(trials)
			fallthrough
		default:
			party := &trials[parties[in.trial.party]-1]
			party.Tenants = append(party.Tenants, in.Name)
		}
	}
	for i, c := range trials {
		if len(c.Tenants) == 1 {
			trials[i] = solo(c.Tenants[0], 0, Trial, 1)
		}
	}
	// Those alone come first, since only they can be proved guilty.
	slices.SortStableFunc(trials, func(a, b cell) int { return min(len(a.Tenants), 2) - min(len(b.Tenants), 2) })
	each := min(g.Cores, mostGrowthCells)
	forTrials, forCustody, forGrowth := g.divide(len(trials), len(custody), len(big)*each)
	cells := append(squeeze(custody, forCustody), squeeze(trials, forTrials)...)
	for i, name := range big {
		count := min((forGrowth+len(big)-1-i)/len(big), each)
		for n := range count {
			cells = append(cells, solo(name, n, Growth, (g.Cores+count-1)/count))
		}
	}
	return cells
}

func solo(tenant string, number int, purpose Purpose, threads int) cell {
	return cell{Cell: Cell{Purpose: purpose, Threads: threads}, Key: fmt.Sprint(tenant, "/", number), Tenants: []string{tenant}}
}

// divide shares out the seats. Trials and growth are each sure of a quarter and custody
// of the rest, and what one does not want goes to the others.
func (g *Guard) divide(trials, custody, growth int) (forTrials, forCustody, forGrowth int) {
	forTrials, forGrowth = min(trials, max(g.Cells/4, 2)), min(growth, g.Cells/4)
	forCustody = min(custody, g.Cells-forTrials-forGrowth)
	forTrials = min(trials, g.Cells-forCustody-forGrowth)
	return forTrials, forCustody, min(growth, g.Cells-forCustody-forTrials)
}

// roomToGrow reports whether one more big tenant would get a cell.
func (g *Guard) roomToGrow() bool {
	taken := map[string]bool{}
	for i, c := range g.Seats {
		switch c.Purpose {
		case Trial, Custody:
			taken[fmt.Sprint("/", i)] = true
		case Growth:
			taken[c.Tenants[0]] = true
		}
	}
	return len(taken) < g.Cells
}

// squeeze fits parties into so many cells. Those that are too many share the last.
func squeeze(parties []cell, seats int) []cell {
	if len(parties) <= seats {
		return parties
	}
	rest := cell{Cell: parties[0].Cell, Key: fmt.Sprint("/rest/", parties[0].Purpose), Shared: true}
	for _, c := range parties[seats-1:] {
		rest.Tenants = append(rest.Tenants, c.Tenants...)
	}
	return append(parties[:seats-1:seats-1], rest)
}

func (g *Guard) plans() []Cell {
	plans := make([]Cell, len(g.Seats))
	for i, c := range g.Seats {
		plans[i] = c.Cell
	}
	return plans
}
