package store

import (
	"cmp"
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// maxReason bounds why a tenant is quarantined.
const maxReason = 1024

// Quarantine has shared workers refuse a tenant from when they are next told of it,
// until Lift or a change that is not Quarantined.
func (s *Store) Quarantine(tenant, why string) error {
	if why = why[:min(len(why), maxReason)]; s.Quarantined(tenant) == why {
		return nil
	}
	if err := os.MkdirAll(s.root+quarantineFolder, 0o700); err != nil {
		return err
	}
	defer s.noteQuarantine() // a write that fails may leave the file
	return writeFile(s.root+quarantineFolder+tenant, []byte(why), true)
}

// Lift ends a tenant's quarantine, if it has one.
func (s *Store) Lift(tenant string) error {
	path := s.root + quarantineFolder + tenant
	switch err := unix.Unlink(path); {
	case err == nil:
		s.noteQuarantine()
	case !errors.Is(err, fs.ErrNotExist):
		return &os.PathError{Op: "remove", Path: path, Err: err}
	}
	return nil
}

func (s *Store) noteQuarantine() {
	select {
	case s.quarantines <- struct{}{}:
	default:
	}
}

// QuarantinesChanged has a value for one receiver after this Store has begun or ended any.
func (s *Store) QuarantinesChanged() <-chan struct{} { return s.quarantines }

// Quarantined returns why no shared worker is to load a tenant's image, or "".
func (s *Store) Quarantined(tenant string) string {
	why, err := readImage(s.root + quarantineFolder + tenant)
	if err != nil {
		return ""
	}
	return cmp.Or(string(why), "the reason is lost") // a full disk leaves the file empty
}

// Quarantines returns the reasons of up to limit quarantines, by tenant.
func (s *Store) Quarantines(limit int) map[string]string {
	reasons := map[string]string{}
	folder, err := os.Open(s.root + quarantineFolder)
	if err != nil {
		return reasons
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(limit) // any that cannot be listed stay refused
	for _, name := range names {
		if why := s.Quarantined(name); why != "" {
			reasons[name] = why
		}
	}
	return reasons
}
