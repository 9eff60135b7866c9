package store

// keepFallback is called just before a change replaces or removes its tenant's image.
func (s *Store) keepFallback(change *Change) error { return nil }

// classify is called once a change's image is in place, or was found to be there
// already, and before workers are told. It takes the change's Good and Quarantined.
func (s *Store) classify(change *Change) error { return nil }

// Previous returns the sound image that a tenant had before its present one, or nil.
func (s *Store) Previous(tenant string) []byte { return nil }

// Quarantined returns why a tenant's image is not to be loaded, or "".
func (s *Store) Quarantined(tenant string) string { return "" }
