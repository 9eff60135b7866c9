package store

import "os"

// Drained reports whether control last said that the node is drained.
func (s *Store) Drained() bool {
	_, err := os.Stat(s.root + "drained")
	return err == nil
}

// SaveDrained sets what Drained reports.
func (s *Store) SaveDrained(drained bool) error {
	switch {
	case drained == s.Drained():
		return nil
	case drained:
		return s.save("drained", nil)
	}
	return os.Remove(s.root + "drained")
}
