package control

import (
	"context"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/control/tenure"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Standby returns where a tenant, which may have been deleted, stands on the standby fleet.
func (s *Service) Standby(ctx context.Context, name string) (list wire.StandbyList, err error) {
	err = s.store.Read(ctx, func(tx *store.Tx) error {
		if _, err := knownHead(tx, wire.TenantRef(name)); err != nil {
			return err
		}
		tenures, err := tx.Tenures(name)
		if err == nil {
			list.Critical = len(tenures) > 0 && !tenure.Last(tenures).Removes
			list.Items, err = s.standbyOf(tx, name)
		}
		return err
	})
	return list, err
}

// standbyOf returns the Items of a tenant's wire.StandbyList.
func (s *Service) standbyOf(tx *store.Tx, name string) ([]wire.StandbyStatus, error) {
	list := []wire.StandbyStatus{}
	tenures, err := tx.Tenures(name)
	if len(tenures) == 0 || err != nil {
		return list, err
	}
	fleet, err := s.surveyStandby(tx)
	if len(fleet.nodes) == 0 || err != nil {
		return list, err
	}
	for _, d := range fleet.state.Delays {
		if slices.ContainsFunc(fleet.nodes, func(n store.Node) bool { return n.Standby == d.Length }) {
			status, err := s.standbyStatus(tx, fleet, d.Length, name, tenures)
			if err != nil {
				return nil, err
			}
			list = append(list, status)
		}
	}
	return list, nil
}

func (s *Service) standbyStatus(tx *store.Tx, fleet standbyFleet, delay time.Duration, name string, tenures []store.Tenure) (status wire.StandbyStatus, err error) {
	status.Delay = delay
	row, err := tx.Aged(delay, name)
	if err != nil {
		return status, err
	}
	p, err := fleet.progress(tx, delay)
	if err != nil {
		return status, err
	}
	switch {
	case row.Live():
		v, err := tx.Version(row.Release.Version)
		if err != nil {
			return status, err
		}
		status.Version, status.Applied = v.Number, p.nodes > 0 && p.reached(&row) >= row.Chosen
		status.Whole = p.nodes > 0 && p.served(&row).Whole
	case row.Unsure:
		status.Problems = append(status.Problems, "control was restored, and does not know which version the nodes have; they keep it until the next has aged")
	case row.Barred != "":
		status.Problems = append(status.Problems, "the tenant's present egress lists rule out the release that has aged: "+row.Barred)
	}
	for _, d := range p.dissents[name] {
		status.Problems = append(status.Problems, "node "+d.Node+": "+d.Reason)
	}
	rule := s.rule(delay)
	i := slices.IndexFunc(tenures, func(t store.Tenure) bool {
		return t.ID > row.Tenure && rule.Due(t) != 0 && (t.Removes && (row.Live() || row.Unsure) || !t.Removes && t.Release != row.Release)
	})
	if i < 0 {
		return status, nil
	}
	if status.NextDue, status.Removing = time.UnixMilli(rule.Due(tenures[i])).UTC(), tenures[i].Removes; status.Removing {
		return status, nil
	}
	next, err := tx.Version(tenures[i].Version)
	status.NextVersion = next.Number
	return status, err
}
