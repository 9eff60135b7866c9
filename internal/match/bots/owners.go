package bots

import "github.com/bulkhead/bulkhead/internal/match/addrset"

// ownersNetworks has, for built-in bots, the networks in which their owners may have added
// ranges since this release. A claim from there is neither believed nor held against the
// client, so these err on the wide side, and include the owners' clouds.
var ownersNetworks = map[string]string{
	"googlebot": `["34.0.0.0/8", "35.184.0.0-35.247.255.255", "64.233.160.0/19", "66.102.0.0/20", "66.249.64.0/19", "72.14.192.0/18",
		"74.125.0.0/16", "108.177.0.0/17", "142.250.0.0/15", "172.217.0.0/16", "172.253.0.0/16", "173.194.0.0/16", "192.178.0.0/15",
		"209.85.128.0/17", "216.239.32.0/19", "2001:4860::/32", "2600:1900::/28", "2607:f8b0::/32"]`,
	"bingbot": `["4.144.0.0-4.255.255.255", "13.64.0.0-13.107.255.255", "20.0.0.0/8", "40.64.0.0/10", "51.4.0.0-51.13.255.255",
		"51.103.0.0-51.145.255.255", "52.96.0.0-52.191.255.255", "52.224.0.0/11", "65.52.0.0/14", "104.40.0.0/13", "131.253.0.0/16",
		"139.217.0.0/16", "157.54.0.0-157.60.255.255", "191.232.0.0/13", "199.30.16.0/20", "207.46.0.0/16", "2603:1000::/24",
		"2620:1ec::/36", "2a01:110::/31"]`,
}

// withOwners gives the built-in bots their owners' networks.
func withOwners(bots []bot) []bot {
	for i := range bots {
		compiled, _, err := addrset.Compile([]byte(ownersNetworks[bots[i].name]))
		if err == nil {
			bots[i].owners, err = addrset.Open(compiled)
		}
		if err != nil {
			panic(err)
		}
	}
	return bots
}
