package policy

import (
	"net/netip"

	"github.com/bulkhead/bulkhead/internal/match/geo"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// GeoIP returns an Options.Locate that looks clients up in a database of countries or cities.
func GeoIP(database *geo.Database) func(netip.Addr) (Place, bool) {
	places := database.Places()
	return func(address netip.Addr) (Place, bool) {
		found, bits := places.Find(address)
		if found == nil {
			return Place{Bits: bits}, false
		}
		return Place{found.Country, wire.Location{Latitude: found.Latitude, Longitude: found.Longitude}, found.Located, bits}, true
	}
}
