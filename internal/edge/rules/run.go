package rules

import (
	"iter"

	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/match"
)

// Run is one request's way through its route's rule sets. The zero value is ready.
type Run struct {
	// Matched has the rules that have matched so far, in order.
	Matched []*Rule
	// set and rule are the place of the next to be tested.
	set, rule int
}

// Reset makes the Run ready for another request, and keeps its memory.
func (r *Run) Reset() {
	clear(r.Matched)
	*r = Run{Matched: r.Matched[:0]}
}

// Test goes through the rules that are left. Unless s has its body, it halts at the first
// rule whose result depends on that, and reports so: supply the body, and call it again.
func (r *Run) Test(b *Book, route *fb.Route, s *match.Subject, hasBody bool) (needsBody bool) {
	mayNeedBody := !hasBody && b.program.UsesBody()
	for sets := route.RuleSetsLength(); r.set < sets; r.set, r.rule = r.set+1, 0 {
		set := b.sets[route.RuleSets(r.set)]
		for i := r.rule; i < len(set); i++ {
			rule := &set[i]
			if mayNeedBody && b.program.NeedsBody(rule.test, s) {
				r.rule = i
				return true
			}
			if !b.program.Holds(rule.test, s) {
				continue
			}
			if r.Matched = append(r.Matched, rule); rule.last {
				r.rule = i + 1
				return false
			}
		}
	}
	return false
}

// Ending returns the rule whose redirect or reply answers the request, or nil.
func (r *Run) Ending() *Rule {
	if n := len(r.Matched); n > 0 && (r.Matched[n-1].Redirect != nil || r.Matched[n-1].Reply != nil) {
		return r.Matched[n-1]
	}
	return nil
}

// Verdict is what became of one rule in a Run.
type Verdict struct {
	Rule            *Rule
	Tested, Matched bool
	// Why says which condition failed, for a rule that was tested and did not match.
	Why string
}

// Verdicts yields those of all the route's rules, in order.
func (r *Run) Verdicts(b *Book, route *fb.Route, s *match.Subject) iter.Seq[Verdict] {
	return func(yield func(Verdict) bool) {
		matched := r.Matched
		for i := range route.RuleSetsLength() {
			set := b.sets[route.RuleSets(i)]
			for j := range set {
				v := Verdict{Rule: &set[j], Tested: i < r.set || i == r.set && j < r.rule, Matched: len(matched) > 0 && matched[0] == &set[j]}
				if v.Matched {
					matched = matched[1:]
				} else if v.Tested {
					v.Why = b.program.Explain(v.Rule.test, s)
				}
				if !yield(v) {
					return
				}
			}
		}
	}
}
