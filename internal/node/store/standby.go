package store

import (
	"os"
	"time"
)

// Standby returns the delay of the standby node whose tenants the store has, or zero.
func (s *Store) Standby() time.Duration {
	text, _ := os.ReadFile(s.root + "standby")
	delay, _ := time.ParseDuration(string(text))
	return delay
}

// SaveStandby replaces what Standby returns.
func (s *Store) SaveStandby(delay time.Duration) error {
	if delay == 0 {
		return os.RemoveAll(s.root + "standby")
	}
	return s.save("standby", []byte(delay.String()))
}
