package tenant

// Managed is how a firewall uses the platform's rules.
type Managed struct {
	RuleSet   string `json:"rule_set,omitempty" short:"true" oneof:"owasp,none" doc:"Which rules. Default: owasp."`
	Do        string `json:"do,omitempty" aka:"action" oneof:"block,log,redirect,challenge" doc:"What is done to a request whose score reaches the threshold. Default: block."`
	BodyLimit *Size  `json:"body_limit,omitempty" aka:"max_body,body" doc:"How much of a request's body is inspected. 0 is none. Default: 128KiB."`
	Oversize  string `json:"oversize,omitempty" oneof:"inspect_start,block" doc:"What is done with a longer body. Default: inspect_start."`
	Responses bool   `json:"responses,omitempty" doc:"Inspects responses too, for leaks."`
}
