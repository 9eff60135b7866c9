package platform

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// RecordsName is the name of the file in a Folder that has its Records, as JSON.
const RecordsName = "versions.json"

// Records are a node's, by kind. Writing them is the commit.
type Records map[wire.DataKind]*Record

// Record is what a node has of one kind.
type Record struct {
	// Good is the last version to have ended its probation.
	Serving  Held `json:"serving,omitzero"`
	Previous Held `json:"previous,omitzero"`
	Good     Held `json:"good,omitzero"`
	// Trial names Serving's probation, and is zero after it.
	Trial uint64 `json:"trial,omitempty"`
	// Failures are the node's latest verdicts.
	Failures []wire.DataFailure `json:"failures,omitempty"`
}

// Held is a version and its file. The zero value is none.
type Held struct {
	wire.DataRef
	File File `json:"file,omitempty"`
}

// Records returns one for every kind. If they are lost or damaged, each kind serves its
// newest file, as a version that no control knows.
func (f Folder) Records() Records {
	var all Records
	text, err := os.ReadFile(f.Join(RecordsName))
	lost := errors.Is(err, fs.ErrNotExist) || json.Unmarshal(text, &all) != nil
	if lost || all == nil {
		all = Records{}
	}
	for _, kind := range wire.DataKinds {
		if lost {
			all[kind] = &Record{Serving: f.newest(kind)}
		} else if all[kind] == nil {
			all[kind] = new(Record)
		}
	}
	return all
}

func (f Folder) newest(kind wire.DataKind) (held Held) {
	entries, _ := os.ReadDir(string(f)) // a node that has had no data has no folder
	var latest time.Time
	for _, entry := range entries {
		var file File
		_, _ = fmt.Sscanf(entry.Name(), string(kind)+"-%x", &file)
		if info, err := entry.Info(); err == nil && f.Join(entry.Name()) == f.Path(kind, file) && info.ModTime().After(latest) {
			latest, held = info.ModTime(), Held{DataRef: wire.DataRef{SHA256: "unknown"}, File: file}
		}
	}
	return held
}
