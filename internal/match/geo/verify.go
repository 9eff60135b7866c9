package geo

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/oschwald/maxminddb-golang/v2"
)

// Verify checks the whole of a database, and counts its networks. Its error reads "what is wrong; the fix".
func Verify(data []byte) (networks int, summary string, err error) {
	const fix = "give an unpacked .mmdb file of countries or cities"
	switch {
	case bytes.HasPrefix(data, []byte("\x1f\x8b")), bytes.HasPrefix(data, []byte("PK\x03\x04")), len(data) > 262 && string(data[257:262]) == "ustar":
		return 0, "", errors.New("the file is an archive, such as .tar.gz or .zip; unpack it, and give the .mmdb file inside")
	case len(data) > 0 && bytes.IndexByte(data[:min(len(data), 4096)], 0) < 0 && bytes.IndexByte(data, '\xab') < 0:
		return 0, "", errors.New("the file is text, such as CSV or an error page; download the database in the .mmdb format")
	}
	reader, err := maxminddb.OpenBytes(data, maxminddb.DisableStringCache())
	if err != nil {
		return 0, "", fmt.Errorf("the file is not a MaxMind database, or is cut short (%w); %s", err, fix)
	}
	if len(reader.Metadata.Description) == 0 { // no lookup needs one, and Verify does
		reader.Metadata.Description = map[string]string{"en": "none"}
	}
	if err := reader.Verify(); err != nil {
		return 0, "", fmt.Errorf("the database is damaged (%w); download it again", err)
	}
	// A tree has one more leaf than it has nodes. Shared nodes could make it endless, so
	// empty leaves count too, and there is room for a few aliases of the IPv4 part.
	leaves, located := 8*(int(reader.Metadata.NodeCount)+1), false
	tried := map[uintptr]bool{}
	for record := range reader.Networks(maxminddb.IncludeNetworksWithoutData()) {
		if leaves--; leaves < 0 {
			return 0, "", errors.New("the database has far more networks than its tree has nodes; download it again")
		}
		if err := record.Err(); err != nil {
			return 0, "", fmt.Errorf("the database is damaged (%w); download it again", err)
		}
		if !record.Found() {
			continue
		}
		if networks++; !located && len(tried) < sample && !tried[record.Offset()] {
			tried[record.Offset()], located = true, countryOf(record) != 0
		}
	}
	if networks > 0 && !located {
		return 0, "", fmt.Errorf("the database is of type %.64q, and has no countries; %s", reader.Metadata.DatabaseType, fix)
	}
	return networks, fmt.Sprintf("%.64q, built %s", reader.Metadata.DatabaseType, reader.Metadata.BuildTime().UTC().Format(time.DateOnly)), nil
}
