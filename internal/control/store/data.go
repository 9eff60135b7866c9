package store

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// Track is where one kind of platform data stands. A zero wire.DataRef is no version.
type Track struct {
	Kind wire.DataKind `json:"kind"`
	// Last is the last version number taken.
	Last uint64 `json:"last"`
	// Live is Watched until it has soaked. Tried is when it was first known to have met requests.
	Live    wire.DataRef `json:"live"`
	Watched bool         `json:"watched,omitempty"`
	Tried   time.Time    `json:"tried,omitzero"`
	// Earlier is the way back: the last known good version, and then any that was live just before Live.
	Earlier []wire.DataRef `json:"earlier,omitempty"`
	// Known says that nodes have nothing but what this store has given them.
	Known  bool        `json:"known,omitempty"`
	Flight *DataFlight `json:"flight,omitempty"`
	// Next waits for Flight, and Held for the operator.
	Next wire.DataRef `json:"next,omitzero"`
	Held wire.DataRef `json:"held,omitzero"`
}

// DataFlight is a version on its way through the stages.
type DataFlight struct {
	wire.DataRef
	Stage int `json:"stage"`
	// State is the stage's. It is passed while the last stage is asked for its last word.
	State wire.StageState `json:"state"`
	Until time.Time       `json:"until,omitzero"`
	// Round is new whenever the nodes are to answer again.
	Round uint64 `json:"round"`
	// Served says that some stage was told to serve it, and Overtook that it took another's place.
	Served   bool `json:"served,omitempty"`
	Overtook bool `json:"overtook,omitempty"`
}

// Needs lists the versions that are in use, or may yet be.
func (t *Track) Needs() []wire.DataRef {
	needs := append([]wire.DataRef{t.Live, t.Next, t.Held}, t.Earlier...)
	if t.Flight != nil {
		needs = append(needs, t.Flight.DataRef)
	}
	return needs
}

func decodeBodies[T any](tx *Tx, query string, args ...any) (list []T, err error) {
	var body string
	err = tx.rows(query, args, []any{&body}, func() error {
		list = append(list, *new(T))
		return json.Unmarshal([]byte(body), &list[len(list)-1])
	})
	return list, err
}

// Tracks lists those of the kinds that have had a version.
func (tx *Tx) Tracks() ([]Track, error) {
	return decodeBodies[Track](tx, `SELECT body FROM data_tracks ORDER BY kind`)
}

// Track returns a kind's, which may be new.
func (tx *Tx) Track(kind wire.DataKind) (*Track, error) {
	track, err := first(decodeBodies[Track](tx, `SELECT body FROM data_tracks WHERE kind = $1`, kind))
	track.Kind = kind
	return &track, err
}

// SaveTrack adds or replaces a track, and wakes those who wait.
func (tx *Tx) SaveTrack(t *Track) error {
	body, err := json.Marshal(t)
	if err != nil {
		return err
	}
	tx.Stir()
	return tx.exec(`INSERT INTO data_tracks VALUES ($1, $2) ON CONFLICT (kind) DO UPDATE SET body = $2`, t.Kind, string(body))
}

// DataVersion returns a version. Its Kind is empty where there is none.
func (tx *Tx) DataVersion(kind wire.DataKind, version uint64) (wire.DataVersion, error) {
	return first(decodeBodies[wire.DataVersion](tx, `SELECT body FROM data_versions WHERE kind = $1 AND version = $2`, kind, version))
}

// DataVersions lists up to limit of a kind's versions, newest first.
func (tx *Tx) DataVersions(kind wire.DataKind, limit int) ([]wire.DataVersion, error) {
	return decodeBodies[wire.DataVersion](tx, `SELECT body FROM data_versions WHERE kind = $1 ORDER BY version DESC LIMIT $2`, kind, limit)
}

// SaveDataVersion adds or replaces a version.
func (tx *Tx) SaveDataVersion(v *wire.DataVersion) error {
	body, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return tx.exec(`INSERT INTO data_versions VALUES ($1, $2, $3) ON CONFLICT (kind, version) DO UPDATE SET body = $3`, v.Kind, v.Version, string(body))
}

// PruneDataVersions removes all but a track's newest keep versions, and those that it needs.
func (tx *Tx) PruneDataVersions(t *Track, keep uint64) error {
	old, err := decodeBodies[wire.DataVersion](tx, `SELECT body FROM data_versions WHERE kind = $1 AND version <= $2`, t.Kind, t.Last-min(t.Last, keep))
	for i := 0; i < len(old) && err == nil; i++ {
		if !slices.Contains(t.Needs(), old[i].DataRef) {
			err = tx.exec(`DELETE FROM data_versions WHERE kind = $1 AND version = $2`, t.Kind, old[i].Version)
		}
	}
	return err
}
