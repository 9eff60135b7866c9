package managed

// Verdict is what the rules make of a request.
type Verdict struct {
	// Blocked says that the score has reached the threshold, or that a rule refuses by itself.
	Blocked          bool
	Score, Threshold int
	// Matches has up to MaxMatches of the rules that found something, those that weigh most first.
	Matches []Match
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
	// Field is as an exclusion in a tenant file has it, such as query_param, and Name says which.
	Field, Name string
	// Value is the start of what matched, as the client sent it or transformed. It may be a secret.
	Value string
	// Lift is the setting under managed that would stop this match, as one line of YAML,
	// such as: exclusions: [{rules: 942100, field: query_param, name: q}]
	Lift string
}
