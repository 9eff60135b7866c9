package store

import (
	"errors"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

func errorOf[T any](_ T, err error) error { return err }

// smallScan matches the scans of what is small whatever the number of tenants, and of
// an index that holds only what is wanted.
var smallScan = regexp.MustCompile(`^SCAN (counters|page|sweeps|members|CONSTANT|\(subquery|f USING INDEX flights_pending|nodes USING INDEX nodes_standby)`)

func TestNoCommonQueryScansATable(t *testing.T) {
	folder := t.TempDir()
	s, err := Open(t.Context(), filepath.Join(folder, "control.db"), filepath.Join(folder, "key"))
	check(t, err)
	defer s.Close()
	check(t, s.Write(t.Context(), func(tx *Tx) error {
		now, ref, sweep := time.Now(), wire.Ref{Kind: wire.KindTenant, Name: "a"}, Sweep{Template: "app"}
		w := &Wave{Phase: Preparing, Places: 1, Members: 2}
		check(t, errors.Join(
			errorOf(tx.Append(Revision{Ref: ref, Body: []byte("{}")})), errorOf(tx.Head(ref)), errorOf(tx.Body(ref, 9)),
			errorOf(tx.List(wire.KindTenant, "", 1)), errorOf(tx.Sourced(wire.KindTenant, "", 1)), errorOf(tx.Members("app", 0, 1, 1)), errorOf(tx.TenantBodies("", 1, 1)),
			errorOf(tx.Claim("a.test", "a")), errorOf(tx.DueCertificates(now, 1)), tx.RenewCertificate(Certificate{Host: "a.test"}),
			tx.SetSource(ref, Source{}), tx.Release("a.test", "a"),
			errorOf(tx.Version(1)), errorOf(tx.Versions(ref, Newest, 1)), errorOf(tx.LastSound(ref, Newest, true)), errorOf(tx.LastDeletion(ref)),
			errorOf(tx.Failed(now, 1)), tx.Fail(ref, 0, 1, wire.Rejected, "", now),
			errorOf(tx.Standing("a")), errorOf(tx.Standings("", 1)), errorOf(tx.Recent(0, 1)), tx.MarkUsed("a", now), tx.MarkGood("a", Release{}),
			tx.AddWave(w), tx.AddFlight("a", Flight{Wave: w.ID}), tx.Ask(w), errorOf(tx.ActiveWaves()), errorOf(tx.BakingWaves(0, true, 1)),
			errorOf(tx.WavesOf(1)), errorOf(Carriers{}.Wave(tx, "a", "1")), errorOf(tx.Split(w, []string{"a"})),
			errorOf(tx.MemberStandings("app", 0, 1)), errorOf(tx.Canaries(sweep, true, 1)), errorOf(tx.Canaries(sweep, false, 1)),
			errorOf(tx.BusyElsewhere(sweep)), errorOf(tx.AwaitsMember(sweep)), tx.Withdraw("app", 1),
			errorOf(tx.CountMembers("app", 0, 1)), errorOf(tx.Moves(1)), errorOf(tx.ServesTemplate("app", 1)), tx.ForgetVacated("a"),
		))
		check(t, errors.Join(
			errorOf(tx.Proof("a", "a.test")), errorOf(tx.PendingProofs("a", 1)), tx.EachPendingProof(nil), tx.SetProofState("a", "a.test", ProofSettled),
			errorOf(tx.Import("a", "a.test")), errorOf(tx.Domain("a", "a.test")), errorOf(tx.Listings("a.test", 1)), errorOf(tx.DueDomains(1)),
			errorOf(tx.ExpiringDomains(1)), errorOf(tx.Domains(wire.DomainFilter{}, "", "", 1)), tx.Relog("a"),
			errorOf(tx.Domains(wire.DomainFilter{State: "valid"}, "", "", 1)), errorOf(tx.Domains(wire.DomainFilter{Trouble: true}, "", "", 1)),
		))
		check(t, errors.Join(
			errorOf(tx.LastLineNumber()), errorOf(tx.AppendLines("a", 0, 0, make([]NumberedLine, 1), 1)), errorOf(tx.DropLines(now, 1)), errorOf(tx.Lines("a", 0, 0)),
		))
		check(t, errors.Join(
			tx.SaveAged(&Aged{Listed: []string{"a.test"}}, []string{"b.test"}), errorOf(tx.Tenures("a")), errorOf(tx.Aged(0, "a")),
			errorOf(tx.AgedAfter(0, 0, 1)), errorOf(tx.AgedWithHost(0, "a.test")), errorOf(tx.AgedSoonest(1)), errorOf(tx.Dissents("n")), tx.EachAged(0, func(Aged) {}),
		))
		_, _, namesErr := tx.TenantNames("", 1)
		check(t, errors.Join(errorOf(tx.StandbyNodes(now)), errorOf(tx.Seats("n")), namesErr))
		for _, scan := range []Scan{{}, {After: Hit{"a", "a"}}, {Hosts: true}} {
			_, _, err := tx.Scan(scan)
			check(t, errors.Join(err, errorOf(tx.Summary(ref))))
		}
		check(t, errors.Join(tx.SetLineage("a", 1, 1), errorOf(tx.Lineage("a", 1)), errorOf(tx.Revoked([]byte{1}))))
		tx.anyAged = nil
		check(t, tx.holderChanged("a.test"))
		_, _, entriesErr := tx.Entries(0, 0, 1)
		_, _, stageErr := tx.BakingStage(0)
		check(t, errors.Join(entriesErr, stageErr, errorOf(tx.Land(w, now)), tx.Recall(w)))
		if len(tx.prepared) < 40 {
			t.Errorf("only %d queries were seen", len(tx.prepared))
		}
		for query := range tx.prepared {
			for _, step := range stepsOf(t, tx, query) {
				scans := strings.HasPrefix(step, "SCAN") && !smallScan.MatchString(step) && !strings.Contains(query, "FROM epochs")
				if scans || strings.Contains(step, "TEMP B-TREE") || strings.HasSuffix(step, "(kind=?)") {
					t.Errorf("%s\n\t%s", query, step)
				}
			}
		}
		return nil
	}))
}

func stepsOf(t *testing.T, tx *Tx, query string) (steps []string) {
	rows, err := tx.inner.Query("EXPLAIN QUERY PLAN "+query, make([]any, 12)...)
	check(t, err)
	defer rows.Close()
	for rows.Next() {
		var step string
		check(t, rows.Scan(new(int), new(int), new(int), &step))
		steps = append(steps, step)
	}
	check(t, rows.Err())
	return steps
}
