package geo

import (
	"math"
	"net/netip"
	"runtime/debug"
	"strconv"
	"sync/atomic"

	"github.com/oschwald/maxminddb-golang/v2"
)

// Place is what a database says of where an address is.
type Place struct {
	// Country is two capitals, or empty.
	Country string
	// Located says that the degrees are known, as they are in a database of cities.
	Located             bool
	Latitude, Longitude float64

	offset uintptr
}

// Places finds the places of addresses, and allocates only for a record that it has not
// seen lately. It is safe for concurrent use.
type Places struct {
	database *Database
	recent   [1 << 16]atomic.Pointer[Place]
}

// Places returns a new finder, which holds up to 4 MiB.
func (d *Database) Places() *Places { return &Places{database: d} }

// Find returns an address's place, which is shared, or nil. Bits is the length of the
// prefix for which that holds, or zero where the database fails.
func (p *Places) Find(address netip.Addr) (place *Place, bits int) {
	d := p.database
	if d.open.Do(d.load); d.reader == nil {
		return nil, 0
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _ = recover() }() // the file has been written over
	record := d.reader.Lookup(address)
	if record.Err() != nil {
		return nil, 0
	}
	if bits = record.Prefix().Bits(); bits > address.BitLen() || bits < 0 {
		bits = 0
	}
	if !record.Found() {
		return nil, bits
	}
	slot := &p.recent[record.Offset()%uintptr(len(p.recent))]
	if place = slot.Load(); place == nil || place.offset != record.Offset() {
		place = placeOf(record)
		slot.Store(place)
	}
	return place, bits
}

func placeOf(record maxminddb.Result) *Place {
	place := &Place{offset: record.Offset()}
	if code := countryOf(record); code != 0 {
		place.Country = string([]byte{byte(code >> 8), byte(code)})
	}
	for _, paths := range [][2][]any{{{"location", "latitude"}, {"location", "longitude"}}, {{"latitude"}, {"longitude"}}, {{"lat"}, {"lng"}}} {
		if latitude, longitude := degrees(record, paths[0]), degrees(record, paths[1]); math.Abs(latitude) <= 90 && math.Abs(longitude) <= 180 {
			place.Located, place.Latitude, place.Longitude = true, latitude, longitude
			break
		}
	}
	return place
}

// degrees returns the number at a path, which some databases hold as text, or NaN.
func degrees(record maxminddb.Result, path []any) float64 {
	var value any
	_ = record.DecodePath(&value, path...)
	switch value := value.(type) {
	case float64:
		return value
	case float32:
		return float64(value)
	case string:
		if number, err := strconv.ParseFloat(value, 64); err == nil {
			return number
		}
	}
	return math.NaN()
}
