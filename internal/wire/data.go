package wire

// DataKind is a kind of platform data.
type DataKind string

// The kinds.
const (
	GeoIP      DataKind = "geoip"
	Reputation DataKind = "reputation"
	Bots       DataKind = "bots"
	Rules      DataKind = "rules"
)

// DataKinds lists them in an order that never changes.
var DataKinds = [...]DataKind{GeoIP, Reputation, Bots, Rules}
