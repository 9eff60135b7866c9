package managed

import "github.com/corazawaf/coraza/v3/types"

// skipper is a Set's.
type skipper struct{}

// skipping is an Inspection's.
type skipping struct{}

// skip takes out of a phase the rules that cannot match.
func (i *Inspection) skip(types.RulePhase) {}

// prepare is given the directives before Coraza is, and returns as many.
func (*skipper) prepare(texts []string, _ func()) []string { return texts }
