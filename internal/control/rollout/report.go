package rollout

import (
	"errors"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// silence is how long no node at all must have reported for control to take it that
// the fault was its own.
const silence = 2 * wire.ReportEvery

// ErrNameTaken refuses the report of a node whose name another, running node has.
var ErrNameTaken = errors.New("another running node has this name")

// Hear takes a node's report, whose position must be one in this store's log.
func (p *Pass) Hear(name string, report *wire.Report) error {
	if report.Standby != 0 {
		return p.enrol(name, report) // no rollout heeds it
	}
	if err := p.excuseSilence(); err != nil {
		return err
	}
	if err := p.enrol(name, report); err != nil {
		return err
	}
	for _, used := range report.Used {
		if err := p.tx.MarkUsed(used, p.now); err != nil {
			return err
		}
	}
	for _, soaked := range report.Soaked {
		release, ours, err := p.tx.ParseRelease(soaked.Release)
		if ours {
			err = p.tx.MarkGood(soaked.Name, release)
		}
		if err != nil {
			return err
		}
	}
	for _, failure := range report.Failures {
		if err := p.fail(name, report.Stage, failure); err != nil {
			return err
		}
	}
	return nil
}

// excuseSilence gives the nodes that were alive when control last heard any of them
// time to come back. Otherwise the first to return would pass a stage by itself.
func (p *Pass) excuseSilence() error {
	var latest time.Time
	for i := range p.fleet.nodes {
		if reported := p.fleet.nodes[i].Reported; reported.After(latest) {
			latest = reported
		}
	}
	if p.now.Sub(latest) < silence {
		return nil
	}
	for i := range p.fleet.nodes {
		if n := &p.fleet.nodes[i]; n.Expires.After(latest) {
			n.Expires, n.Advanced = p.now.Add(wire.NodeTimeout), p.now
			n.Judge(p.now)
			if err := p.tx.SaveNode(n); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Pass) enrol(name string, report *wire.Report) error {
	n := p.fleet.find(name)
	if n == nil {
		p.fleet.nodes = append(p.fleet.nodes, store.Node{NodeStatus: wire.NodeStatus{Name: name}})
		n = &p.fleet.nodes[len(p.fleet.nodes)-1]
	}
	running := n.State == wire.NodeLive && p.now.Sub(n.Reported) < silence
	if running && n.Identity != report.Identity {
		return ErrNameTaken
	}
	joins := n.Reported.IsZero()
	if joins || report.Applied != n.Applied || report.Applied == p.tx.Counters().LastSeq || n.State == wire.NodeDead {
		n.Advanced = p.now
	}
	if joins || steeredOtherwise(&n.NodeStatus, &wire.NodeStatus{Name: name, NodeInfo: report.NodeInfo}) {
		if _, err := p.tx.Steer(); err != nil {
			return err
		}
	}
	if n.Standby != report.Standby {
		p.tx.Stir()
		if err := p.tx.ForgetDissents(name); err != nil {
			return err
		}
	}
	regroups := joins || n.Stage != report.Stage || n.Standby != report.Standby
	n.NodeInfo, n.Applied, n.Holding = report.NodeInfo, report.Applied, report.Holding
	n.Reported, n.Expires = p.now, p.now.Add(wire.NodeTimeout)
	n.Judge(p.now)
	if regroups {
		p.fleet = newFleet(slices.Concat(p.fleet.nodes, p.fleet.standby))
	}
	return p.tx.SaveNode(n)
}

// hold is a flight that some node cannot vouch for yet.
type hold struct{ tenant, reason string }

// holds returns the held flights by wave. A node that has died holds nothing.
func (p *Pass) holds() (map[uint64][]hold, error) {
	byWave, seen, carriers := map[uint64][]hold{}, map[string]bool{}, store.Carriers{}
	for i := range p.fleet.nodes {
		n := &p.fleet.nodes[i]
		for _, h := range n.Holding {
			if n.State == wire.NodeDead || seen[h.Name] {
				continue
			}
			wave, err := carriers.Wave(p.tx, h.Name, h.Release)
			if err != nil {
				return nil, err
			}
			if wave != 0 {
				seen[h.Name] = true
				byWave[wave] = append(byWave[wave], hold{h.Name, "node " + n.Name + " holds it: " + h.Reason})
			}
		}
	}
	for wave, held := range byWave {
		var err error
		if byWave[wave], err = p.holdGivers(wave, held, seen); err != nil {
			return nil, err
		}
	}
	return byWave, nil
}
