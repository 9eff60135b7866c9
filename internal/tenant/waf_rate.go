package tenant

// Rate is how many requests may meet a firewall rule's conditions before it matches.
type Rate struct {
	Limit int      `json:"limit" range:"1,100000000" doc:"The number of requests."`
	Per   Duration `json:"per,omitempty" range:"1s,24h" doc:"The time in which they are counted. Default: 1m."`
}
