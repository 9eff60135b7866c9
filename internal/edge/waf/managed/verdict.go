package managed

import (
	"cmp"
	"math"
	"slices"
)

// Verdict is what the rules make of a request.
type Verdict struct {
	// Blocked says that the score has reached the threshold, or that a rule refuses by itself.
	Blocked          bool
	Score, Threshold int
	// Matches has up to MaxMatches of the rules that found something, those that weigh most first.
	Matches []Match
	// Rules has the id of every rule that found something or summed up, in the order in which they ran.
	Rules []int
}

// MaxMatches bounds Verdict.Matches.
const MaxMatches = 32

// Match is a rule that found something in one field.
type Match struct {
	Rule int
	// Message is the rule's own, with nothing of the request in it.
	Message string
	// Score is what it added. A rule that only logs adds nothing.
	Score int
	// Denies says that it blocks by itself, whatever the score.
	Denies bool
	// Field is as an exclusion in a tenant file has it, such as query_param, and Name says which.
	Field, Name string
	// Value is the start of what matched, as the client sent it or transformed. It may be a secret.
	Value string
	// Lift is the setting under managed that would stop this match, as one line of YAML,
	// such as: exclusions: [{rules: 942100, field: query_param, name: q}]
	Lift string

	// again says that the rule has another Match before this one.
	again bool
}

// rank puts first what weighs most. Where there are too many, a rule's further places give way to other rules.
func (v *Verdict) rank() {
	for at := len(v.Matches) - 1; at >= 0 && len(v.Matches) > MaxMatches; at-- {
		if v.Matches[at].again {
			v.Matches = slices.Delete(v.Matches, at, at+1)
		}
	}
	weight := func(m Match) int {
		if m.Denies {
			return math.MaxInt
		}
		return m.Score
	}
	slices.SortStableFunc(v.Matches, func(a, b Match) int { return cmp.Compare(weight(b), weight(a)) })
	v.Matches = v.Matches[:min(len(v.Matches), MaxMatches)]
}
