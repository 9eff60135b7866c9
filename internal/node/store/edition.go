package store

import (
	"os"
	"strconv"
)

// Edition returns the edition of translation that all of the images have had. A lost
// one is zero, which costs a pass over the tenants.
func (s *Store) Edition() int {
	data, _ := os.ReadFile(s.root + "edition")
	edition, _ := strconv.Atoi(string(data))
	return edition
}

// SaveEdition replaces what Edition returns.
func (s *Store) SaveEdition(edition int) error {
	return s.save("edition", []byte(strconv.Itoa(edition)))
}
