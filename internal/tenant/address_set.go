package tenant

// AddressSet is a list of addresses and ranges that conditions can name.
type AddressSet struct {
	Ranges []string `json:"ranges,omitzero" short:"true" doc:"Addresses and ranges."`
}
