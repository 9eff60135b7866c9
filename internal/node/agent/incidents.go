package agent

import (
	"context"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node/incidents"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// newsGap is the least time between two reports that one bulletin brings on.
const newsGap = 20 * time.Millisecond

// casebook knows which revisions of the node's incidents control has heard. It belongs
// to whoever reports.
type casebook struct {
	reader *incidents.Reader
	heard  map[string]int
	// history is the ledger's when they were heard.
	history int
	// missed says that the last report failed.
	missed bool
}

// fill puts the incidents in a report. Call done with its outcome, to learn whether there
// is more to tell: after an absence or a replay control may be another, so it hears all again.
func (c *casebook) fill(report *wire.Report, history int) (done func(error) (more bool)) {
	if history != c.history {
		c.heard, c.history = nil, history
	}
	revisions := map[string]int{}
	for _, incident := range c.reader.Read() {
		if revision, ok := c.heard[incident.ID]; !ok || revision != incident.Revision {
			report.Incidents = append(report.Incidents, incident)
		}
		if revisions[incident.ID] = incident.Revision; incident.Open() {
			report.OpenIncidents = append(report.OpenIncidents, incident.ID)
		}
	}
	return func(err error) bool {
		back := c.missed && err == nil
		if c.missed = err != nil; back {
			c.heard = nil
		} else if err == nil {
			c.heard = revisions
		}
		return back && len(revisions) > 0
	}
}

// watchIncidents has each change reported at once. Those of breakers go with the next report.
func (a *agent) watchIncidents(ctx context.Context) { watch(ctx, &a.Board.Incidents, a.announce) }

// watch calls changed after a bulletin has been written. It may outlast ctx by a minute.
func watch(ctx context.Context, bulletin *board.Bulletin, changed func()) {
	defer context.AfterFunc(ctx, bulletin.Wake)()
	for seen := uint32(0); ctx.Err() == nil; {
		if version := bulletin.Version(); version == seen {
			bulletin.Await(seen, time.Minute)
		} else {
			seen = version
			changed()
			pace.Sleep(ctx, newsGap)
		}
	}
}
