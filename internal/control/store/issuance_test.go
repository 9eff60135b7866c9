package store

import (
	"errors"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// runIssuance puts each query of issuance to work.
func runIssuance(t *testing.T, tx *Tx) {
	now := time.Now()
	check(t, tx.WantCertificates("a", now, Want{Host: "a.example"}, Want{Host: "b.example"}))
	i, err := tx.Issuance("a.example")
	i.Issuer, i.Expires = "ca", now.Add(time.Hour)
	check(t, errors.Join(err, tx.SaveIssuance(&i), tx.SetCertificate(Certificate{Host: i.Host, RenewAt: NotLocal}),
		tx.UnwantCertificates("a", now, "a.example", "b.example"), tx.WantCertificates("b", now, Want{Host: "a.example"}),
		tx.UnwantCertificates("a", now, "a.example"), tx.EndTurn("a", LaneNew, now), tx.EndTurn("b", LaneRenewal, now),
		errorOf(tx.DueIssuances("b", LaneRenewal, now, 1)), tx.Lease(i.Host, "x", now), tx.ExtendLease(i.Host, "x", now),
		errorOf(tx.CountIssuances("b", 1)), tx.SetMark("m", Mark{Ends: now}), errorOf(tx.Mark("m")), tx.ExpireMarks(now), tx.SetOrderKey(i.Host, []byte("key")),
	))
	for _, filter := range []IssuanceFilter{{}, {Tenant: "b"}, {State: IssuanceIssued}, {Tenant: "b", State: IssuanceIssued}} {
		if list, err := tx.Issuances(filter, "", 5); err != nil || len(list) != 1 || list[0].Tenant != "b" || list[0].Issuer != "ca" {
			t.Errorf("%+v lists %+v (%v)", filter, list, err)
		}
	}
	if turns, err := tx.Turns(LaneNew, 1); len(turns) > 0 || err != nil {
		t.Errorf("a tenant with no host has the turns %v (%v)", turns, err)
	}
	if held, err := tx.HeldIssuances(); len(held) != 1 || err != nil {
		t.Errorf("%v are held (%v)", held, err)
	}
}

func TestIssuanceScansNoTable(t *testing.T) {
	t.Parallel()
	bounded := regexp.MustCompile(`^SCAN (hosts|issuance USING INDEX issuance_by_holder)`)
	check(t, mustOpen(t, filepath.Join(t.TempDir(), "control.db")).Write(t.Context(), func(tx *Tx) error {
		runIssuance(t, tx)
		for query := range tx.prepared {
			if !strings.Contains(query, "issuance") || strings.HasPrefix(query, "INSERT") {
				continue
			}
			for _, step := range stepsOf(t, tx, query) {
				if strings.HasPrefix(step, "SCAN") && !bounded.MatchString(step) || strings.Contains(step, "TEMP B-TREE") {
					t.Errorf("%s\n\t%s", query, step)
				}
			}
		}
		return nil
	}))
}

func TestIssuanceOnPostgres(t *testing.T) {
	t.Parallel()
	check(t, mustOpen(t, testkit.Postgres(t)).Write(t.Context(), func(tx *Tx) error {
		runIssuance(t, tx)
		return nil
	}))
}
