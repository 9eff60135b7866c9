package agent

import (
	"bytes"
	"reflect"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node/muster"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// retellEvery is how often control hears an unchanged workforce, in case it has lost it.
const retellEvery = 10 * time.Second

// foreman knows what control has heard of the node's processes. It belongs to whoever reports.
type foreman struct {
	roll  *muster.Roll
	heard *wire.Workforce
	// fleetSeed is the one that the node's own was then sealed under.
	fleetSeed []byte
	at        time.Time
}

// tellWorkforce puts the node's processes in a report, if they are news. Call done with its outcome.
func (a *agent) tellWorkforce(report *wire.Report) (done func(error)) {
	f := &a.foreman
	report.Workers, report.ShardSize = len(a.Board.Workers), max(a.ShardSize, 1)
	now, fleetSeed := f.roll.Call(board.Now()), a.fleetSeed()
	if time.Since(f.at) >= retellEvery || !bytes.Equal(fleetSeed, f.fleetSeed) || !reflect.DeepEqual(now, f.heard) {
		if report.Workforce = now; len(fleetSeed) > 0 {
			report.ShardSeed = wire.SealShardSeed(fleetSeed, a.Name, a.Seed)
		}
	}
	return func(err error) {
		if err != nil {
			f.heard = nil
		} else if report.Workforce != nil {
			f.heard, f.fleetSeed, f.at = now, fleetSeed, time.Now()
		}
	}
}
