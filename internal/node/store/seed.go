package store

import "os"

// FleetSeed returns the fleet's seed as it was last saved, or nothing.
func (s *Store) FleetSeed() []byte {
	seed, _ := os.ReadFile(s.root + "fleet-seed")
	return seed
}

// SaveFleetSeed replaces what FleetSeed returns.
func (s *Store) SaveFleetSeed(seed []byte) error { return s.save("fleet-seed", seed) }
