package control

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// standbyRecent is how long a silent standby node still counts, while others report. With
// none reporting all go on counting, since they serve without control.
const standbyRecent = 10 * time.Minute

// standbyFleet is the standby nodes in one snapshot.
type standbyFleet struct {
	state *store.Standby
	// nodes are all of them, and counted those to which DNS may send clients.
	nodes, counted []store.Node
}

func (s *Service) surveyStandby(tx *store.Tx) (f standbyFleet, err error) {
	if f.state, err = tx.Standby(); f.state == nil || len(f.state.Delays) == 0 || err != nil {
		return f, err
	}
	f.nodes, err = tx.StandbyNodes(s.now())
	f.nodes = slices.DeleteFunc(f.nodes, func(n store.Node) bool { return f.state.Delay(n.Standby) == nil })
	var latest time.Time
	for i := range f.nodes {
		if f.nodes[i].Reported.After(latest) {
			latest = f.nodes[i].Reported
		}
	}
	recent := slices.DeleteFunc(slices.Clone(f.nodes), func(n store.Node) bool { return latest.Sub(n.Reported) > standbyRecent })
	// One that fills fetches what it is asked for, and one that has left is asked for nothing.
	f.counted = slices.DeleteFunc(slices.Clone(recent), func(n store.Node) bool { return n.Left || n.Unfit == wire.CatchingUp })
	if len(f.counted) == 0 {
		f.counted = recent
	}
	return f, err
}

// tag changes with all that decides which tenants the fleet has.
func (f standbyFleet) tag() string {
	if len(f.counted) == 0 {
		return ""
	}
	var text strings.Builder
	fmt.Fprintln(&text, f.state.Revision)
	for i := range f.counted {
		n := &f.counted[i]
		held := make([]string, len(n.Holding))
		for i, h := range n.Holding {
			held[i] = h.Name
		}
		slices.Sort(held)
		fmt.Fprintln(&text, n.Name, n.Standby, min(n.Applied, f.state.Delay(n.Standby).Gained), held)
	}
	return digestOf(text.String())
}

// progress is how far all the counted nodes of one delay have come.
type progress struct {
	nodes   int
	applied uint64
	// held are the tenants that some node is still tasting, and dissents are by tenant.
	held     map[string]bool
	dissents map[string][]store.Dissent
}

func (f standbyFleet) progress(tx *store.Tx, delay time.Duration) (progress, error) {
	p := progress{applied: tx.Counters().LastSeq, held: map[string]bool{}, dissents: map[string][]store.Dissent{}}
	for i := range f.counted {
		n := &f.counted[i]
		if n.Standby != delay {
			continue
		}
		p.nodes, p.applied = p.nodes+1, min(p.applied, n.Applied)
		for _, h := range n.Holding {
			p.held[h.Name] = true
		}
		dissents, err := tx.Dissents(n.Name)
		if err != nil {
			return p, err
		}
		for _, d := range dissents {
			p.dissents[d.Name] = append(p.dissents[d.Name], d)
		}
	}
	return p, nil
}

// reached returns the position up to which the nodes have taken what their log says of a tenant.
func (p progress) reached(row *store.Aged) uint64 {
	reached := p.applied
	if p.held[row.Name] && row.Chosen > 0 {
		reached = min(reached, row.Chosen-1)
	}
	for _, d := range p.dissents[row.Name] {
		reached = min(reached, d.Since-1)
	}
	return reached
}

// served returns a tenant as all the nodes serve it: with no hosts, if some lack it.
func (p progress) served(row *store.Aged) wire.CriticalTenant {
	t, reached := wire.CriticalTenant{Name: row.Name}, p.reached(row)
	lacks := func(host string) bool { return row.Hosts[host] == 0 || row.Hosts[host] > reached }
	t.Hosts = slices.DeleteFunc(slices.Clone(row.Listed), lacks)
	t.Whole = len(row.Wanted) > 0 && !slices.ContainsFunc(row.Wanted, lacks) && len(p.dissents[row.Name]) == 0
	return t
}

// criticalTag is cheap, is the same on every control, and changes whenever criticalTenants does.
// Each write that changes it moves the store.
func (s *Service) criticalTag(tx *store.Tx) (string, error) {
	fleet, err := s.surveyStandby(tx)
	return fleet.tag(), err
}

// criticalTenants lists, in order of name, the tenants that every standby node which counts has applied.
func (s *Service) criticalTenants(tx *store.Tx) (list []wire.CriticalTenant, err error) {
	fleet, err := s.surveyStandby(tx)
	if len(fleet.counted) == 0 || err != nil {
		return nil, err
	}
	first := true
	for _, d := range fleet.state.Delays {
		p, err := fleet.progress(tx, d.Length)
		if err != nil {
			return nil, err
		}
		if p.nodes == 0 {
			continue
		}
		var common []wire.CriticalTenant
		err = tx.EachAged(d.Length, func(row store.Aged) {
			t := p.served(&row)
			if !first {
				t = narrowed(t, list)
			}
			if len(t.Hosts) > 0 {
				common = append(common, t)
			}
		})
		if err != nil {
			return nil, err
		}
		list, first = common, false
	}
	return list, nil
}

// narrowed returns what a tenant has in common with its item in a list.
func narrowed(t wire.CriticalTenant, list []wire.CriticalTenant) wire.CriticalTenant {
	i, found := slices.BinarySearchFunc(list, t.Name, func(other wire.CriticalTenant, name string) int { return strings.Compare(other.Name, name) })
	if !found {
		return wire.CriticalTenant{}
	}
	t.Hosts = without(t.Hosts, without(slices.Clone(t.Hosts), list[i].Hosts))
	t.Whole = t.Whole && list[i].Whole
	return t
}
