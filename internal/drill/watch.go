package drill

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// milestone is an outcome that a drill waits for.
type milestone string

const (
	suspected   milestone = "suspected"
	quarantined milestone = "quarantined"
	named       milestone = "named"
	blocked     milestone = "blocked"
	timedOut    milestone = "timed out"
	rejected    milestone = "rejected"
	loaded      milestone = "loaded"
	recovered   milestone = "recovered"
	switchedOff milestone = "switched off"
	borrowed    milestone = "borrowed"
	steered     milestone = "steered"
	exercised   milestone = "exercised"
	settled     milestone = "settled"
)

// replaced is reached when another process runs in the place of this one.
func replaced(pid int) milestone { return milestone("replaced " + strconv.Itoa(pid)) }

const (
	// lookEvery is the timeline's resolution. Incidents cost more, and are read less often.
	lookEvery      = 20 * time.Millisecond
	incidentsEvery = 5
)

type event struct {
	at   time.Time
	text string
}

// watch follows a node through its API, and keeps the timeline.
type watch struct {
	node       *rig.Server
	hasCulprit bool
	stop       func()

	// These belong to the goroutine that looks.
	places      map[string]*place
	workersLost int
	blocks      map[string]bool

	mu      sync.Mutex
	events  []event
	reached map[milestone]time.Time
}

// place is the last process that ran in one, such as "worker 3".
type place struct {
	wire.Process
	// empty says that it has been seen to have ended.
	empty bool
}

func startWatch(ctx context.Context, node *rig.Server, hasCulprit bool) (*watch, error) {
	w := &watch{node: node, hasCulprit: hasCulprit, places: map[string]*place{}, blocks: map[string]bool{}, reached: map[milestone]time.Time{}}
	processes, err := node.Processes(ctx)
	if err != nil {
		return nil, err
	}
	w.seeProcesses(time.Now(), processes)
	ctx, cancel := context.WithCancel(ctx)
	var looking sync.WaitGroup
	looking.Go(func() {
		for turn := 0; rig.Pause(ctx, lookEvery) == nil; turn++ {
			w.look(ctx, turn%incidentsEvery == 0)
		}
	})
	w.stop = func() {
		cancel()
		looking.Wait()
	}
	return w, nil
}

// look passes over a question that fails: what is never seen breaks a guarantee. It
// asks for effects before their causes, so that none is told without its cause.
func (w *watch) look(ctx context.Context, withIncidents bool) {
	var (
		incidents []wire.Incident
		place     wire.Placement
	)
	if w.hasCulprit && withIncidents {
		incidents, _ = w.node.Incidents(ctx)
	}
	if w.hasCulprit {
		place, _ = w.node.Where(ctx, culprit)
	}
	processes, _ := w.node.Processes(ctx)
	now := time.Now()
	w.seeProcesses(now, processes)
	if place.Quarantined {
		w.reach(quarantined, now, culprit+" is quarantined")
	} else if place.Cells > 0 && w.when(quarantined).IsZero() {
		w.reach(suspected, now, culprit+" is suspected, and moved to a cell")
	}
	w.seeIncidents(now, incidents)
}

func (w *watch) seeProcesses(now time.Time, processes []wire.Process) {
	for _, p := range processes {
		if p.Role != "worker" && p.Role != "ingress" && p.Role != "cell" {
			continue
		}
		name, running := fmt.Sprintf("%s %d", p.Role, p.Index), p.State == "running"
		last := w.places[name]
		if last == nil || last.PID == p.PID && p.State != "down" {
			if running {
				w.places[name] = &place{Process: p}
			}
			continue
		}
		// A cell that is no longer needed ends too, but is not started again.
		died := !last.empty && (p.Restarts > last.Restarts || p.State == "down" && p.Role != "cell")
		if died && p.Role == "worker" {
			w.workersLost++
		}
		switch {
		case died && p.Role == "cell":
			w.note(now, "a cell died")
		case died && running:
			w.note(now, name+" died, and is replaced")
		case died:
			w.note(now, name+" died")
		case running && p.Role != "cell":
			w.note(now, name+" is replaced")
		}
		if last.empty = last.empty || died; running {
			w.reach(replaced(last.PID), now, "")
			w.places[name] = &place{Process: p}
		}
	}
}

func (w *watch) seeIncidents(now time.Time, incidents []wire.Incident) {
	for _, incident := range incidents {
		if incident.Tenant != culprit || !rig.Blames(incident) {
			continue
		}
		w.reach(named, now, "incident: "+incident.Summary)
		for _, block := range incident.Blocks {
			if !w.blocks[block] {
				w.blocks[block] = true
				w.note(now, "blocked: "+block)
				w.reach(blocked, now, "")
			}
		}
	}
}

func (w *watch) note(at time.Time, text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.events = append(w.events, event{at, text})
}

// reach notes a milestone the first time. Text may be empty.
func (w *watch) reach(m milestone, at time.Time, text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.reached[m].IsZero() {
		if w.reached[m] = at; text != "" {
			w.events = append(w.events, event{at, text})
		}
	}
}

func (w *watch) when(m milestone) time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.reached[m]
}

// end takes a last look, and hands over all that the watch has seen.
func (w *watch) end(ctx context.Context, seen *observation) {
	w.stop()
	w.look(ctx, true)
	seen.events, seen.reached, seen.workersLost = w.events, w.reached, w.workersLost
}
