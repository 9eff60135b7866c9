package store

import (
	"encoding/json"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// Edits names what the API has changed in a document that came from a file.
// Each list is sorted.
type Edits struct {
	// Added holds the hosts that were added one by one, and that the file does not list.
	Added []string `json:"added,omitempty"`
	// Hosts holds the file's own hosts that were changed or removed one by one.
	Hosts []string `json:"hosts,omitempty"`
	// Fields holds the top-level fields that whole documents changed.
	Fields []string `json:"fields,omitempty"`
}

// Empty reports whether the document is as its file gave it.
func (e Edits) Empty() bool { return len(e.Added)+len(e.Hosts)+len(e.Fields) == 0 }

// Edits returns what SetEdits last recorded for a document.
func (tx *Tx) Edits(ref wire.Ref) (edits Edits, err error) {
	var text []byte
	found, err := tx.row(`SELECT edits FROM edits WHERE kind = $1 AND name = $2`, []any{string(ref.Kind), ref.Name}, &text)
	if found {
		err = json.Unmarshal(text, &edits)
	}
	return edits, err
}

// SetEdits replaces the record of a document's edits.
func (tx *Tx) SetEdits(ref wire.Ref, edits Edits) error {
	if edits.Empty() {
		return tx.exec(`DELETE FROM edits WHERE kind = $1 AND name = $2`, string(ref.Kind), ref.Name)
	}
	text, err := json.Marshal(edits)
	if err != nil {
		return err
	}
	return tx.exec(`INSERT INTO edits VALUES ($1, $2, $3) ON CONFLICT (kind, name) DO UPDATE SET edits = $3`,
		string(ref.Kind), ref.Name, string(text))
}
