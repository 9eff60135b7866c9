package store

import (
	"encoding/json"
	"os"
)

// Record is a small JSON file that the shield keeps beside the images.
type Record string

// The records.
const (
	// Unheard is what the shield has found, and control has yet to hear of.
	Unheard Record = "shield-unheard.json"
	// Notices are the shield's latest actions.
	Notices Record = "shield-notices.json"
	// Releases has, by tenant, the ID of the operator's last `release` that has been obeyed.
	Releases Record = "shield-releases.json"
	// RecentTenants lists the names of the tenants last served, latest first.
	RecentTenants Record = "recent.json"
)

// ReadRecord decodes a record into value. A lost or damaged one yields nothing.
func (s *Store) ReadRecord(record Record, value any) {
	if data, err := os.ReadFile(s.root + string(record)); err == nil {
		_ = json.Unmarshal(data, value)
	}
}

// SaveRecord replaces a record. Only Unheard is synced: the others can be lost.
func (s *Store) SaveRecord(record Record, value any) error {
	path := s.root + string(record)
	data, err := json.Marshal(value)
	if err == nil {
		err = writeFile(path+".new", data, record == Unheard)
	}
	if err != nil {
		return err
	}
	return rename(path+".new", path)
}
