package control

import (
	"context"
	"crypto/ed25519"
	"errors"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/rollout"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func (s *Service) now() time.Time { return s.options.Now() }

func (s *Service) rules() rollout.Rules {
	return rollout.Rules{Bake: s.options.Bake, Soak: s.options.Soak, Importing: !s.firstPass.served.Load(), Fits: fits, Headcounts: &s.headcounts}
}

// fits reports whether a tenant's version is valid under a version of its template.
func fits(tx *store.Tx, release store.Release) (bool, error) {
	content, err := tx.Content(release.Version)
	if err != nil {
		return false, err
	}
	member, err := decode(content.Body)
	if err != nil {
		return false, err
	}
	template, err := readVersion(tx, release.Template)
	if err != nil {
		return false, err
	}
	return len(checkUnder(template, member, content.Restricted)) == 0, nil
}

// roll is a write that bears on rollouts: work, and then all that follows from it.
func (s *Service) roll(ctx context.Context, work func(*store.Tx, *rollout.Pass) error) error {
	var (
		pass *rollout.Pass
		due  time.Time
	)
	err := s.store.Write(ctx, func(tx *store.Tx) (err error) {
		if pass, err = s.rules().Begin(tx, s.now()); err != nil {
			return err
		}
		if err := work(tx, pass); err != nil {
			return err
		}
		if err := s.rewind(ctx, tx, pass); err != nil {
			return err
		}
		if due, err = pass.Advance(); err != nil {
			return err
		}
		if due, err = pass.AdvanceData(due); err != nil {
			return err
		}
		return s.recordDataVerdicts(tx, pass.DataVerdicts)
	})
	if err != nil {
		return err
	}
	for _, v := range pass.Verdicts {
		s.logger.Warn("a change failed", string(v.Kind), v.Name, "version", v.Version, "outcome", v.Outcome, "reason", v.Reason)
	}
	for _, v := range pass.DataVerdicts {
		s.logger.Warn("platform data failed", "kind", v.Kind, "version", v.Version, "outcome", v.State, "reason", v.Reason)
	}
	if !due.IsZero() {
		s.bakeEnds.Reset(due.Sub(s.now()))
	}
	return nil
}

// keepRolling ends bakes on time. A failure here costs little, since every report
// of a node, to whichever control process, does the same.
func (s *Service) keepRolling(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.bakeEnds.C:
			_ = s.roll(ctx, func(*store.Tx, *rollout.Pass) error { return nil })
		}
	}
}

// Report records a node's progress and health, and moves the rollouts that waited
// for it. A report on a position that the store cannot vouch for passes none.
func (s *Service) Report(ctx context.Context, node string, report wire.Report) error {
	if report.Stage < 0 || report.Stage > wire.MaxStage {
		return refuse(Invalid, "stage", "a stage is from 0 to %d; correct the node's --stage", wire.MaxStage)
	}
	if err := report.Check(); err != nil {
		return refuse(Invalid, "", "%v", err)
	}
	if report.Peak.Rate < 0 || report.Peak.Load < 0 || len(report.TunnelKey) > 2*ed25519.PublicKeySize {
		return refuse(Invalid, "", "the peak is negative, or the tunnel key is too long; send what a node sends")
	}
	if err := checkWorkforce(&report); err != nil {
		return err
	}
	if err := checkDelay(report.Standby); err != nil {
		return err
	}
	report.Unmet = report.Unmet[:min(len(report.Unmet), wire.MaxReportItems)]
	err := s.queueReport(ctx, node, report)
	if errors.Is(err, rollout.ErrNameTaken) {
		return refuse(Conflict, "name", "another running node is named %q; give each node a --name of its own", node)
	}
	return err
}

// Forget removes a node, or a DNS server, that is not running. A stage whose last node is
// forgotten no longer exists, so rollouts stop waiting for it.
func (s *Service) Forget(ctx context.Context, node string) error {
	return s.store.Write(ctx, func(tx *store.Tx) error {
		nodes, err := tx.Fleet(s.now())
		if err != nil {
			return err
		}
		for _, n := range nodes {
			if n.Name != node {
				continue
			}
			if n.State == wire.NodeLive {
				return refuse(Conflict, "name", "node %q is running, or was in the last %v; stop it first", node, wire.NodeTimeout)
			}
			if err := tx.RemoveNode(node); err != nil {
				return err
			}
			if err := s.recordIncidents(tx, node, nil, nil); err != nil {
				return err
			}
			return audit(tx, ActorOf(ctx), "forget", "node/"+node, "")
		}
		return s.forgetDNSServer(tx, node, ActorOf(ctx))
	})
}

// relaunch sends every tenant of a store that has just been loaded from a backup
// through the stages.
func (s *Service) relaunch(tx *store.Tx) error {
	// Even with no tenant, the fleet CA, the seed and the nodes may have changed.
	if _, err := tx.Steer(); err != nil {
		return err
	}
	pass, err := s.rules().Begin(tx, s.now())
	if err != nil {
		return err
	}
	if err := pass.Restart(); err != nil {
		return err
	}
	if err := pass.RestartData(); err != nil {
		return err
	}
	_, err = pass.Advance()
	return err
}
