package console

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// originsEvery is slower than the other pages, since every node is asked.
const originsEvery = 5 * time.Second

type originsView struct {
	// OriginList is nil while the nodes have yet to answer.
	*wire.OriginList
	Groups []originGroup
}

type originGroup struct {
	Name    string
	Origins []originRow
}

type originRow struct {
	wire.OriginHealth
	// Counts has the states that some node reports, worst first. Unlisted counts the nodes not in Nodes.
	Counts   []stateCount
	Unlisted int
}

type stateCount struct {
	State wire.OriginState
	Nodes int
}

func loadOrigins(v *visit) (any, error) {
	ctx, cancel := v.forNodes()
	defer cancel()
	list, err := v.api.Origins(ctx, v.document.Name)
	if ctx.Err() != nil {
		return originsView{}, nil
	} else if err != nil {
		return nil, err
	}
	view := originsView{OriginList: list}
	for _, origin := range list.Items {
		if len(view.Groups) == 0 || view.Groups[len(view.Groups)-1].Name != origin.Group {
			view.Groups = append(view.Groups, originGroup{Name: origin.Group})
		}
		row := originRow{OriginHealth: origin, Unlisted: -len(origin.Nodes)}
		for _, state := range wire.OriginStates() {
			if nodes := origin.States[state]; nodes > 0 {
				row.Counts, row.Unlisted = append(row.Counts, stateCount{state, nodes}), row.Unlisted+nodes
			}
		}
		group := &view.Groups[len(view.Groups)-1]
		group.Origins = append(group.Origins, row)
	}
	return view, nil
}

// Tone is the class of a state's badge.
func (originsView) Tone(state wire.OriginState) string {
	return map[wire.OriginState]string{wire.OriginDown: "bad", wire.OriginEjected: "bad", wire.OriginFailing: "warn", wire.OriginHealthy: "good"}[state]
}

// Latency writes a probe's.
func (originsView) Latency(p *wire.OriginProbe) string { return seconds(p.LatencyMS / 1000) }
