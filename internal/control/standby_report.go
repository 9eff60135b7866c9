package control

import (
	"slices"

	"github.com/bulkhead/bulkhead/internal/control/rollout"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// hear takes a node's report. A standby node's verdicts undo nothing: they are kept to be
// shown, and so that no client is steered to a tenant which it lacks.
func (s *Service) hear(tx *store.Tx, pass *rollout.Pass, node string, report *wire.Report) error {
	if report.Standby == 0 {
		return pass.Hear(node, report)
	}
	before, err := s.surveyStandby(tx)
	if err != nil {
		return err
	}
	if err := pass.Hear(node, report); err != nil || before.state == nil {
		return err
	}
	// A node that reads its log from the start gives its verdicts again.
	replays := slices.ContainsFunc(before.nodes, func(n store.Node) bool { return n.Name == node && n.Applied > report.Applied })
	changed, err := recordDissents(tx, node, report, replays)
	if changed && err == nil {
		before.state.Revision = tx.Stir()
		return tx.SaveStandby(before.state)
	}
	if err != nil {
		return err
	}
	after, err := s.surveyStandby(tx)
	if after.tag() != before.tag() {
		tx.Stir()
	}
	return err
}

func recordDissents(tx *store.Tx, node string, report *wire.Report, replays bool) (changed bool, err error) {
	for _, failure := range report.Failures {
		row, err := tx.Aged(report.Standby, failure.Name)
		if err != nil {
			return false, err
		}
		release, ours, err := tx.ParseRelease(failure.Release)
		if ours && release == row.Release {
			changed = true
			err = tx.AddDissent(store.Dissent{Node: node, Name: row.Name, Chosen: row.Chosen, Reason: clip(failure.Reason, maxSentence)})
		}
		if err != nil {
			return false, err
		}
	}
	dissents, err := tx.Dissents(node)
	for i := 0; i < len(dissents) && err == nil; i++ {
		var row store.Aged
		row, err = tx.Aged(report.Standby, dissents[i].Name)
		superseded := row.Chosen != dissents[i].Chosen && row.Chosen <= report.Applied
		if err == nil && (superseded || replays && !slices.ContainsFunc(report.Failures, func(f wire.Failure) bool { return f.Name == row.Name })) {
			changed, err = true, tx.RemoveDissent(dissents[i])
		}
	}
	return changed, err
}
