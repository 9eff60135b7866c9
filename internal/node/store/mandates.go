package store

import "encoding/json"

// Mandates is the record of the operator's quarantines and releases.
const Mandates Record = "mandates.json"

// SaveMandates replaces that record, and syncs it.
func (s *Store) SaveMandates(value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return s.save(string(Mandates), data)
}
