package tenant

// Rule does something to the requests that meet its conditions.
type Rule struct {
	When []Condition `json:"when,omitzero" noun:"a condition" doc:"The conditions, all of which must hold. Default: always."`
}
