package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/control/webhook"
	"github.com/bulkhead/bulkhead/internal/lazy"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// An incident is kept for incidentsKeptFor after its end, and while it is among the last incidentsKept to end.
	incidentsKept    = 10_000
	incidentsKeptFor = 30 * 24 * time.Hour
	// maxNodeIncidents bounds those of one report, and so those that a node has open.
	maxNodeIncidents = 512
	// A node's incidents end when it has been silent for lapseAfter. Control looks every tidyEvery.
	lapseAfter = time.Hour
	tidyEvery  = time.Minute

	// An incident's sentences are cut to maxSentence bytes, its names to maxName, and its lists to maxListed items.
	maxSentence = 1024
	maxName     = 253
	maxListed   = 32
)

var incidentID = lazy.Regexp(`^[[:graph:]]{1,320}$`)

// recordIncidents takes the changed incidents of a node, and ends those that it no longer has open.
func (s *Service) recordIncidents(tx *store.Tx, node string, changed []wire.Incident, open []string) error {
	open = open[:min(len(open), maxNodeIncidents)]
	changed = slices.Clone(changed[:min(len(changed), maxNodeIncidents)])
	slices.SortStableFunc(changed, func(a, b wire.Incident) int { return a.Updated.Compare(b.Updated) })
	for _, incident := range changed {
		if !incidentID().MatchString(incident.ID) {
			continue
		}
		err := s.reviseIncident(tx, node, incident.ID, func(i *store.Incident) bool {
			newer := i.ID == "" || incident.Revision > i.Revision
			*i = store.Incident{Incident: bounded(incident, node)}
			return newer
		})
		if err != nil {
			return err
		}
	}
	stored, err := tx.OpenIncidents(node)
	if err != nil {
		return err
	}
	for _, id := range slices.Concat(stored, open) {
		wasOpen, isOpen := slices.Contains(stored, id), slices.Contains(open, id)
		if wasOpen == isOpen {
			continue
		}
		err := s.reviseIncident(tx, node, id, func(i *store.Incident) bool {
			lapsed := !i.Lapsed.IsZero()
			if i.Lapsed = (time.Time{}); wasOpen {
				i.Lapsed = s.now().UTC().Truncate(time.Millisecond)
			}
			return wasOpen || lapsed
		})
		if err != nil {
			return err
		}
	}
	if len(changed) == 0 {
		return nil
	}
	return tx.PruneIncidents(s.now().Add(-incidentsKeptFor), incidentsKept)
}

// reviseIncident stores what edit makes of a node's own incident, if it reports true,
// and tells the webhook.
func (s *Service) reviseIncident(tx *store.Tx, node, id string, edit func(*store.Incident) bool) error {
	incident, err := tx.Incident(id)
	before := incident.View()
	if err != nil || before.ID != "" && before.Node != node || !edit(&incident) {
		return err
	}
	if err := tx.SaveIncident(&incident); err != nil {
		return err
	}
	after := incident.View()
	// A node tells all that it has again from time to time, and some of that was pruned.
	if !after.Open() && s.now().Sub(after.Ended) > webhook.MaxAge {
		return nil
	}
	for _, kind := range eventsBetween(&before, &after) {
		if err := s.outbox.Add(tx, wire.Event{Type: kind, Text: headline(kind, &after), Tenant: after.Tenant, Incident: &after}); err != nil {
			return err
		}
	}
	return nil
}

func eventsBetween(before, after *wire.Incident) (kinds []string) {
	switch {
	case before.ID == "" || !before.Open() && after.Open():
		kinds = append(kinds, wire.IncidentOpened)
	case before.Tenant == "" && after.Tenant != "":
		kinds = append(kinds, wire.IncidentNamed)
	}
	if before.Open() && !after.Open() {
		kinds = append(kinds, wire.IncidentEnded)
	}
	return kinds
}

func headline(kind string, i *wire.Incident) string {
	what := map[string]string{wire.IncidentOpened: "opened", wire.IncidentNamed: "has named its tenant", wire.IncidentEnded: "ended"}[kind]
	about := string(i.Kind)
	if i.Tenant != "" {
		about += ", tenant " + i.Tenant
	}
	return fmt.Sprintf("Bulkhead incident %s on node %s %s (%s): %s", i.ID, i.Node, what, about, i.Summary)
}

// bounded returns an incident as the node's own, and within the limits.
func bounded(i wire.Incident, node string) wire.Incident {
	i.Node, i.Tenant, i.Feature = node, clip(i.Tenant, maxName), clip(i.Feature, maxName)
	i.Kind, i.State = clip(i.Kind, maxName), clip(i.State, maxName)
	i.Summary, i.Blocks = clip(i.Summary, maxSentence), clipAll(i.Blocks, maxSentence)
	i.Evidence = append([]wire.Evidence{}, i.Evidence...)
	if surplus := len(i.Evidence) - wire.MaxEvidence; surplus > 0 {
		i.Evidence = slices.Delete(i.Evidence, 1, 1+surplus)
	}
	for n := range i.Evidence {
		e := &i.Evidence[n]
		e.Node, e.Process = clip(cmp.Or(e.Node, node), maxName), clip(e.Process, maxName)
		e.Detail, e.Suspects = clip(e.Detail, maxSentence), clipAll(e.Suspects, maxName)
	}
	return i
}

func clip[T ~string](text T, size int) T {
	return T(strings.ToValidUTF8(string(text[:min(len(text), size)]), ""))
}

func clipAll(list []string, size int) (clipped []string) {
	for _, text := range list[:min(len(list), maxListed)] {
		clipped = append(clipped, clip(text, size))
	}
	return clipped
}

// keepTidying applies the limits that time alone brings, until ctx ends.
func (s *Service) keepTidying(ctx context.Context) {
	for pace.Sleep(ctx, tidyEvery) {
		_ = s.store.Write(ctx, s.tidy) // reports fail too, and say why
		_ = s.store.PruneDataFiles(ctx)
		s.pruneLogs(ctx)
		s.traffic.Tidy(ctx)
	}
}

func (s *Service) tidy(tx *store.Tx) error {
	now := s.now()
	nodes, err := tx.Fleet(now)
	if err != nil {
		return err
	}
	for i := range nodes {
		if now.Sub(nodes[i].Reported) > lapseAfter {
			if err := s.recordIncidents(tx, nodes[i].Name, nil, nil); err != nil {
				return err
			}
		}
	}
	if err := tx.PruneReleases(now.Add(-wire.ReleaseLasts), wire.MaxReleases); err != nil {
		return err
	}
	return tx.PruneIncidents(now.Add(-incidentsKeptFor), incidentsKept)
}
