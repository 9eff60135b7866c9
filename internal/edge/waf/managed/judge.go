package managed

import (
	"context"
	"slices"
	"strconv"

	"github.com/corazawaf/coraza/v3/types"

	"github.com/bulkhead/bulkhead/internal/image"
)

const (
	// One rule has up to maxPlaces Matches, which are found among its first maxExamined values.
	maxPlaces, maxExamined = 4, 32
	// In nanoseconds, it takes placeCost to tell a match's field, and compareCost to compare its name with another.
	placeCost, compareCost = 200, 10
)

// carrier takes an Inspection through Coraza to matched.
type carrier struct {
	context.Context
	inspection *Inspection
}

// matched is called by Coraza once a rule has matched and its actions have run.
func matched(m types.MatchedRule) {
	if c, ok := m.(interface{ Context() context.Context }).Context().(carrier); ok {
		if r := c.inspection.set.rules[m.Rule().ID()]; r != nil {
			c.inspection.judge(r, m.MatchedDatas())
		}
	}
}

// judge applies the tuning to a rule that has matched: it takes back the points and the
// refusal that the tenant does not want, and records the rest.
func (i *Inspection) judge(r *rule, matches []types.MatchData) {
	if r.sums {
		if !slices.Contains(i.Rules, r.id) { // the last phase runs again after Resume
			i.Rules = append(i.Rules, r.id)
		}
		return
	}
	clear(i.sources)
	action := i.tuning.override(r, i.request.Subject)
	var kept []types.MatchData
	all := 1
	if action != image.OverrideOff {
		kept, all = i.unexcluded(r, matches)
	}
	counts := len(kept)
	if action == image.OverrideLog {
		counts = 0
	}
	score := i.settle(r, matches, counts, all)
	stop := i.tx.Interruption()
	denies := stop != nil && stop.RuleID == r.id
	switch {
	case counts == 0 && denies && !i.stopped:
		i.state().Interrupt(nil)
	case counts > 0 && action == image.OverrideBlock:
		i.deny(r.id)
		denies = true
	}
	if len(kept) > 0 {
		i.record(r, kept, score, denies && counts > 0)
	}
}

func (i *Inspection) deny(id int) {
	i.state().Interrupt(&types.Interruption{RuleID: id, Action: "deny", Status: 403})
}

// unexcluded returns the matches to report, and how many there would be with no exclusions.
// A chain is lifted once any of its links has matched only what is excluded.
func (i *Inspection) unexcluded(r *rule, matches []types.MatchData) (kept []types.MatchData, all int) {
	exclusions := i.tuning.exclusionsOf(nil, r, i.request.Subject)
	cost := placeCost
	for _, e := range exclusions {
		cost += compareCost * (1 + len(e.names))
	}
	excluded := func(m types.MatchData) bool {
		_, ok := fieldOf[m.Variable()]
		return ok && len(exclusions) > 0 && i.spend(cost) && i.placeOf(m).excludedBy(exclusions)
	}
	links := matches[len(matches)-1].ChainLevel() + 1
	if links == 1 {
		return slices.DeleteFunc(slices.Clone(matches), excluded), len(matches)
	}
	kept, all = matches[:1], 1
	named := false
	for link := range links {
		found := suspects(matches, link)
		count := len(found)
		if count == 0 {
			continue
		}
		if found = slices.DeleteFunc(found, excluded); len(found) == 0 {
			return nil, count
		}
		// The last link tells most, unless it only says at which path the rule holds.
		if field := fieldOf[found[0].Variable()]; !named || field != image.ExcludePath && field != image.ExcludeURL {
			kept, all, named = found, count, true
		}
	}
	return kept, all
}

// settle leaves a rule the share of its points that kept is of all, and returns those that count towards a block.
func (i *Inspection) settle(r *rule, matches []types.MatchData, kept, all int) (score int) {
	for _, a := range r.awards {
		times := 0
		for _, m := range matches {
			if m.ChainLevel() == a.link {
				times++
			}
		}
		points, _ := strconv.Atoi(a.points.Expand(i.state()))
		left := (times*kept + all - 1) / all
		if left < times {
			i.state().Variables().TX().SetIndex(a.score, 0, strconv.Itoa(i.number(a.score)-(times-left)*points))
		}
		if a.paranoia <= max(i.tuning.Paranoia, 1) {
			score += left * points
		}
	}
	return score
}

// record shares a rule's score among the places where it matched. The first takes that of any beyond maxPlaces.
func (i *Inspection) record(r *rule, kept []types.MatchData, score int, denies bool) {
	i.Rules = append(i.Rules, r.id)
	first, share := len(i.Matches), score/len(kept)
	for _, data := range kept[:min(len(kept), maxExamined)] {
		m := Match{Rule: r.id, Message: r.message, Denies: denies, Field: otherFields[data.Variable()], Lift: turnOff(r.id), again: len(i.Matches) > first}
		if _, ok := fieldOf[data.Variable()]; ok {
			p := i.placeOf(data)
			m.Field, m.Name, m.Lift = p.field.String(), clip(p.name, maxName), p.lift(r.id)
		}
		at := slices.IndexFunc(i.Matches[first:], func(other Match) bool { return other.Lift == m.Lift })
		if at < 0 {
			if at = len(i.Matches) - first; at == maxPlaces {
				break
			}
			m.Value = clip(data.Value(), maxValue)
			i.Matches = append(i.Matches, m)
		}
		i.Matches[first+at].Score += share
		score -= share
	}
	i.Matches[first].Score += score
}

// refuse blocks the request for its body, as a rule would that denies, unless the tenant has
// overridden that id. It reports whether it did.
func (i *Inspection) refuse(id int, message string) bool {
	return i.refuseIn(image.ExcludeBody, id, message)
}

func (i *Inspection) refuseIn(field image.ExclusionField, id int, message string) bool {
	action := i.tuning.override(&rule{id: id}, i.request.Subject)
	if action == image.OverrideOff {
		return false
	}
	denies := action != image.OverrideLog
	if denies {
		i.deny(id)
	}
	i.Rules = append(i.Rules, id)
	i.Matches = append(i.Matches, Match{Rule: id, Message: message, Denies: denies, Field: field.String(), Lift: turnOff(id)})
	return denies
}
