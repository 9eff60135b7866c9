package agent

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"testing"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestTheWorkforceIsToldOnlyWhenItIsNews(t *testing.T) {
	r := newRig(t)
	a := newAgent(r.child, r.world)
	a.Board.Workers[0].SetState(board.Starting)
	tell := func(when string, want bool, outcome error) (report wire.Report) {
		t.Helper()
		if a.tellWorkforce(&report)(outcome); (report.Workforce != nil) != want || report.Workers != len(a.Board.Workers) {
			t.Errorf("%s: got %+v", when, report)
		}
		return report
	}
	if first := tell("at first", true, nil); first.ShardSeed != nil {
		t.Error("the seed is sent with no key to seal it under")
	}
	tell("while idle", false, nil)
	a.Board.Workers[0].Restarts.Add(1)
	tell("after a restart", true, nil)
	tell("as control fails", false, errors.New("control is down"))
	tell("after that", true, nil)

	a.seedbed.seed = []byte("the fleet's")
	report := tell("with a new key", true, nil)
	text, _ := json.Marshal(report)
	if !bytes.Equal(wire.OpenShardSeed(a.seedbed.seed, a.Name, report.ShardSeed), a.Seed) {
		t.Error("control cannot open the seed")
	}
	if bytes.Contains(report.ShardSeed, a.Seed) || bytes.Contains(text, []byte(base64.StdEncoding.EncodeToString(a.Seed))) ||
		wire.OpenShardSeed([]byte("another's"), a.Name, report.ShardSeed) != nil || wire.OpenShardSeed(a.seedbed.seed, "other", report.ShardSeed) != nil {
		t.Error("the seed is open to others")
	}
}
