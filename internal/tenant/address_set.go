package tenant

// AddressSet is a list of addresses and ranges that conditions can name.
type AddressSet struct {
	Ranges []string `json:"ranges,omitzero" short:"true" aka:"addresses,ips,cidrs" doc:"Addresses and ranges."`
	List   string   `json:"list,omitempty" aka:"text" large:"true" doc:"More of them, as the text of a list that a feed publishes."`
	File   string   `json:"file,omitempty" into:"list" aka:"path" doc:"The file that holds the list, in place of list."`
}
