package managed

import (
	"slices"
	"strconv"
	"unsafe"

	"github.com/corazawaf/coraza/v3/collection"
	"github.com/corazawaf/coraza/v3/experimental/plugins/plugintypes"
	"github.com/corazawaf/coraza/v3/types"

	"github.com/bulkhead/bulkhead/internal/edge/waf/sieve"
)

// A phase is run here, and Coraza is given only the rules that may match. Whether one may is
// decided when its turn comes, with its own transformations and operator, so nothing is
// assumed about what the rules before it did. What is not understood is left to Coraza.

// maxStates bounds the bytes of a Set's automata.
const maxStates = 2 << 20

// skipper is a Set's.
type skipper struct {
	phases [types.PhaseLogging + 1][]entry
	// whole is the engine with all its rules, which ctl actions search.
	whole unsafe.Pointer
	// literal says that no rule is skipped, since one could tell.
	literal  bool
	states   sieve.Cache
	locators locators
	memo     memo
}

// skipping is an Inspection's.
type skipping struct {
	// awaited is the marker that an earlier phase skipped to and did not find.
	awaited string
	// evaluated counts the rules that Coraza was given.
	evaluated int
}

// runner is the operator of the one rule that Coraza runs by itself. It never matches.
type runner struct{}

func (runner) Evaluate(tx plugintypes.TransactionState, _ string) bool {
	i, waf, skipAfter := inspectionOf(tx), members.waf.of(tx), members.skipAfter.of(tx)
	defer func(own unsafe.Pointer) { *waf = own }(*waf)
	*waf, *skipAfter = i.set.whole, i.awaited
	p := newPass(i, tx)
	p.run()
	p.close()
	i.awaited, *skipAfter = *skipAfter, ""
	return false
}

// run steers as Coraza's RuleGroup.Eval does.
func (p *pass) run() {
	tx, phase := p.tx, p.tx.LastPhase()
	skipAfter, skip, allows := members.skipAfter.of(tx), members.skip.of(tx), members.allows.of(tx)
	removed, ranges := members.removed.of(tx), members.removedRanges.of(tx)
	entries := p.set.phases[phase]
	for at := range entries {
		e := &entries[at]
		if *skipAfter != "" && e.marker != *skipAfter {
			continue
		}
		if p.Inspection.tx.IsInterrupted() && phase != types.PhaseLogging {
			return
		}
		_, gone := (*removed)[e.id]
		switch {
		case gone || slices.ContainsFunc(*ranges, func(ids [2]int) bool { return ids[0] <= e.id && e.id <= ids[1] }):
		case *skipAfter != "":
			*skipAfter = ""
		case *skip > 0:
			*skip--
		case *allows == allowsRequest && phase == types.PhaseRequestBody:
			*allows = 0
			return
		case *allows == allowsAll, *allows == allowsPhase, *allows == allowsRequest && phase == types.PhaseRequestHeaders:
			return
		default:
			p.take(e, phase)
		}
	}
}

// outcome is what a test finds.
type outcome int

const (
	noMatch outcome = iota
	// oneMatch is exact.
	oneMatch
	mayMatch
)

// ruleCost is about what Coraza takes for a rule, beside its values.
const ruleCost = 1000

func (p *pass) take(e *entry, phase types.RulePhase) {
	found := oneMatch
	if !p.set.literal {
		// A ctl has taken targets from this rule, which only Coraza knows.
		if (e.quiet || e.counts) && (*members.removedTargets.of(p.tx))[e.id] != nil {
			found = mayMatch
		} else {
			for at := 0; at < len(e.tests) && found != noMatch; at++ {
				found = p.try(&e.tests[at])
			}
		}
	}
	switch {
	case found == noMatch:
	case found == oneMatch && e.quiet && !p.set.literal:
		for _, action := range e.actions {
			if action.Evaluate(e.meta, p.tx); isImmediate(action) {
				p.last = nil
			}
		}
	case p.spend(ruleCost):
		p.evaluated, p.last = p.evaluated+1, nil
		p.tx.Variables().MatchedVars().(interface{ Reset() }).Reset()
		evaluateRule(e.rule, phase, p.tx, *members.transformed.of(p.tx))
		*members.captures.of(p.tx) = false
	}
}

func (p *pass) try(t *test) outcome {
	for at := range t.targets {
		g := &t.targets[at]
		if g.source >= 0 && !g.counts {
			if p.anyMatches(t, g) {
				return mayMatch
			}
			continue
		}
		var texts []string
		switch from := p.tx.Collection(g.variable).(type) {
		case collection.Keyed:
			if p.last == nil || p.last.variable != g.variable || p.last.key != g.key {
				p.last, p.lastTexts = g, from.Get(g.key)
			}
			texts = p.lastTexts
		case collection.Single:
			texts = []string{from.Get()}
		default:
			return mayMatch
		}
		if g.counts {
			texts = []string{strconv.Itoa(len(texts))}
		}
		if len(texts) > 1 {
			return mayMatch
		}
		if len(texts) == 1 && p.matches(t, p.newForm(texts[0])) {
			return oneMatch
		}
	}
	return noMatch
}

func (p *pass) anyMatches(t *test, g *target) bool {
	word, bit := t.number/64, uint64(1)<<(t.number%64)
	from := p.source(g.source)
	if from.proved[word]&bit != 0 {
		return false
	}
	for at := range from.values {
		key, v := from.values[at].key, from.values[at].first
		if v.proof[word]&bit != 0 || g.pattern == nil && g.key != "" && g.key != key || g.excepts(key, false) {
			continue
		}
		switch matches := p.matches(t, &v.form); {
		case p.stopped:
			return false
		case !matches && t.number != unnumbered:
			v.proof[word], v.learnt = v.proof[word]|bit, true
		case matches && (g.pattern == nil || g.pattern.MatchString(key)) && !g.excepts(key, true):
			return true
		}
	}
	return false
}

// excepts tries the exceptions that are patterns, or those that are not.
func (g *target) excepts(key string, patterns bool) bool {
	for _, e := range g.exceptions {
		if patterns && e.pattern != nil && e.pattern.MatchString(key) || !patterns && e.pattern == nil && (e.key == "" || e.key == key) {
			return true
		}
	}
	return false
}

// matches transforms and tests a value as Coraza would.
func (p *pass) matches(t *test, f *form) bool {
	if t.everyForm && p.holds(t, f) {
		return true
	}
	for _, by := range t.transformations {
		if f.same&by.bit != 0 {
			continue
		}
		next := p.transform(f, by)
		if next == f || t.everyForm && next.unannounced {
			continue
		}
		if f = next; t.everyForm && p.holds(t, f) {
			return true
		}
	}
	return !t.everyForm && p.holds(t, f)
}

func (p *pass) holds(t *test, f *form) bool {
	if t.automaton != nil && t.automaton.Excludes(f.alphabet, p.spend) {
		return p.spend(10) && t.negated
	}
	return p.spend(20+t.cost*len(f.text)) && t.operator.Evaluate(p.tx, f.text) != t.negated
}
