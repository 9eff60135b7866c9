package tenant

// TLSPolicy is what a domain asks of its clients' TLS.
type TLSPolicy struct {
	MinVersion string `json:"min_version,omitempty" oneof:"1.2,1.3" doc:"The oldest TLS version that is accepted. Default: 1.2."`
}
