// Package geo finds the countries of addresses in a MaxMind database.
//
// The file is mapped when the first address is looked up, so processes share its pages.
// A file that is gone, damaged or cut short under its mapping costs only its answers.
package geo

import (
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/oschwald/maxminddb-golang/v2"
)

// Database is a match.Geography. It is safe for concurrent use.
type Database struct {
	path string

	open   sync.Once
	reader *maxminddb.Reader
	// recent has the countries of some records, each as the record's offset and two letters.
	recent *[1024]atomic.Uint64
}

// New returns the database at path, and does not open it.
func New(path string) *Database { return &Database{path: path} }

// Open returns the database in data, which it keeps. Its answers hold nothing of data.
func Open(data []byte) (*Database, error) {
	reader, err := maxminddb.OpenBytes(data, maxminddb.DisableStringCache())
	if err != nil {
		return nil, fmt.Errorf("opening the GeoIP database: %w", err)
	}
	d := &Database{reader: reader, recent: new([1024]atomic.Uint64)}
	d.open.Do(func() {})
	return d, nil
}

// sample is how many records may have no country before a database is taken to have none.
const sample = 100_000

// Check says what is wrong with the file at path, as the rest of a sentence that starts with it.
func Check(path string) error {
	const fix = "name an unpacked .mmdb file of countries or cities"
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("is a folder, pipe or device; %s", fix)
	}
	reader, err := maxminddb.Open(path)
	if err != nil {
		return fmt.Errorf("cannot be read as a MaxMind database (%w); %s", err, fix)
	}
	defer func() { _ = reader.Close() }()
	tried := 0
	for record := range reader.Networks() {
		if err := record.Err(); err != nil {
			return fmt.Errorf("is damaged (%w); download it again", err)
		}
		if countryOf(record) != 0 {
			return nil
		}
		if tried++; tried == sample {
			break
		}
	}
	return fmt.Errorf("is a database of type %.64q, and has no countries; %s", reader.Metadata.DatabaseType, fix)
}

// Country returns the code of an address's country, and whether the database has one.
func (d *Database) Country(address netip.Addr) (code [2]byte, known bool) {
	if d.open.Do(d.load); d.reader == nil {
		return code, false
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _ = recover() }() // the file has been written over
	record := d.reader.Lookup(address)
	if !record.Found() {
		return code, false
	}
	key := uint64(record.Offset()) + 1
	slot := &d.recent[key%uint64(len(d.recent))]
	entry := slot.Load()
	if entry>>16 != key {
		entry = key<<16 | uint64(countryOf(record))
		slot.Store(entry)
	}
	return [2]byte{byte(entry >> 8), byte(entry)}, uint16(entry) != 0
}

func (d *Database) load() {
	reader, err := maxminddb.Open(d.path, maxminddb.DisableStringCache())
	if err != nil {
		slog.Error("the GeoIP database cannot be read, so every country is ZZ", "path", d.path, "error", err)
		return
	}
	d.reader, d.recent = reader, new([1024]atomic.Uint64)
}

// countryOf returns two capital letters, or zero. It knows the layouts of MaxMind,
// DB-IP, IPinfo and their like.
func countryOf(record maxminddb.Result) uint16 {
	for _, path := range [][]any{{"country", "iso_code"}, {"country_code"}, {"country"}, {"registered_country", "iso_code"}} {
		var code string
		if record.DecodePath(&code, path...) != nil || len(code) != 2 {
			continue
		}
		if first, second := code[0]&^0x20, code[1]&^0x20; first-'A' < 26 && second-'A' < 26 {
			return uint16(first)<<8 | uint16(second)
		}
	}
	return 0
}
