package store

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/image"
)

// The folders that hold, under a tenant's name, a link to the image of its last
// release, a link to that of its last known good one, and why it is quarantined.
// Each is made when it is first needed.
const (
	previousFolder   = "previous/"
	goodFolder       = "good/"
	quarantineFolder = "quarantine/"
)

// maxReason bounds why a tenant is quarantined.
const maxReason = 1024

// keepFallback is called just before a change replaces or removes its tenant's image.
func (s *Store) keepFallback(change *Change) error {
	tenant := change.Tenant
	if change.Image == nil {
		return errors.Join(s.dropFallback(previousFolder, tenant), s.dropFallback(goodFolder, tenant), s.dropFallback(quarantineFolder, tenant))
	}
	if err := s.keepReplaced(change); err != nil || change.Quarantined == "" {
		return err
	}
	return s.Quarantine(tenant, change.Quarantined) // before a worker can find the image
}

func (s *Store) keepReplaced(change *Change) error {
	tenant := change.Tenant
	old, err := s.Image(tenant)
	if err != nil {
		return nil // there is nothing to return to
	}
	next, err := image.Open(change.Image)
	if err == nil && sameRelease(old, next) {
		return nil
	}
	// A tenant that returns to its previous release leaves one that failed somewhere.
	returns := err == nil && sameRelease(s.fallbackImage(previousFolder, tenant), next)
	if returns || change.Undoes || s.Quarantined(tenant) != "" {
		for _, folder := range []string{previousFolder, goodFolder} {
			if sameRelease(s.fallbackImage(folder, tenant), old) || returns && folder == previousFolder {
				if err := s.dropFallback(folder, tenant); err != nil {
					return err
				}
			}
		}
		return nil
	}
	if len(old.Release()) == 0 {
		if err := s.MarkGood(tenant); err != nil {
			return err
		}
	}
	return s.linkFallback(previousFolder, tenant)
}

func sameRelease(a, b *image.Image) bool {
	return a != nil && b != nil && a.Version() == b.Version() && string(a.Release()) == string(b.Release())
}

// classify is called once a change's image is in place, or was found to be there
// already, and before workers are told. It takes the change's Good and Quarantined.
func (s *Store) classify(change *Change) error {
	if change.Quarantined != "" {
		return s.Quarantine(change.Tenant, change.Quarantined)
	}
	if err := s.dropFallback(quarantineFolder, change.Tenant); err != nil {
		return err
	}
	// A good release that comes again has new certificates, which its fallback needs too.
	if good := s.fallbackImage(goodFolder, change.Tenant); good != nil && !change.Good {
		if next, _ := image.Open(change.Image); sameRelease(good, next) {
			return s.MarkGood(change.Tenant)
		}
	}
	if change.Good {
		return s.MarkGood(change.Tenant)
	}
	return nil
}

// MarkGood makes a tenant's present image its last known good one.
func (s *Store) MarkGood(tenant string) error { return s.linkFallback(goodFolder, tenant) }

// linkFallback is not atomic: a crash leaves no link, and the change is made again.
func (s *Store) linkFallback(folder, tenant string) error {
	from, to := s.images+tenant, s.root+folder+tenant
	err := os.Link(from, to)
	switch {
	case errors.Is(err, fs.ErrExist):
		err = os.Remove(to)
	case errors.Is(err, fs.ErrNotExist):
		err = os.MkdirAll(s.root+folder, 0o700)
	default:
		return err
	}
	if err != nil {
		return err
	}
	return os.Link(from, to)
}

func (s *Store) dropFallback(folder, tenant string) error {
	if err := unix.Unlink(s.root + folder + tenant); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return &os.PathError{Op: "remove", Path: s.root + folder + tenant, Err: err}
	}
	return nil
}

// fallback returns the image that a folder has for a tenant, if it is sound.
func (s *Store) fallback(folder, tenant string) ([]byte, *image.Image) {
	data, err := readImage(s.root + folder + tenant)
	if err != nil {
		return nil, nil
	}
	img, err := image.Open(data)
	if err != nil || string(img.Name()) != tenant {
		return nil, nil
	}
	return data, img
}

func (s *Store) fallbackImage(folder, tenant string) *image.Image {
	_, img := s.fallback(folder, tenant)
	return img
}

// Previous returns the sound image that a tenant had before its present one, or nil.
// That is its last known good one where it has no other.
func (s *Store) Previous(tenant string) []byte {
	present, _ := s.Image(tenant)
	for _, folder := range []string{previousFolder, goodFolder} {
		if data, img := s.fallback(folder, tenant); img != nil && !sameRelease(img, present) {
			return data
		}
	}
	return nil
}

// LastGood returns the sound image of a tenant's last known good release, or nil.
func (s *Store) LastGood(tenant string) []byte {
	data, _ := s.fallback(goodFolder, tenant)
	return data
}

// Quarantine has workers refuse a tenant from when they are next told of it, until
// a change that is not Quarantined.
func (s *Store) Quarantine(tenant, why string) error {
	path := s.root + quarantineFolder + tenant
	if why = why[:min(len(why), maxReason)]; s.Quarantined(tenant) == why {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return writeFile(path, []byte(why), true)
}

// Quarantined returns why a tenant's image is not to be loaded, or "".
func (s *Store) Quarantined(tenant string) string {
	why, err := readImage(s.root + quarantineFolder + tenant)
	if err != nil {
		return ""
	}
	return cmp.Or(string(why), "the reason is lost") // a full disk leaves the file empty
}

// Standing is what the store knows of a tenant's present release.
type Standing struct {
	Image *image.Image
	// Good is false while the release is on probation.
	Good bool
	// Committed is when the image was put in place, or was last found good.
	Committed time.Time
}

// Standing returns that of a tenant whose image is sound.
func (s *Store) Standing(tenant string) (Standing, error) {
	img, err := s.Image(tenant)
	if err != nil {
		return Standing{}, err
	}
	good := len(img.Release()) == 0 || sameRelease(img, s.fallbackImage(goodFolder, tenant))
	return Standing{Image: img, Good: good, Committed: s.committed(tenant)}, nil
}

// committed is when the image's inode last changed, as it does with a rename.
func (s *Store) committed(tenant string) time.Time {
	var info unix.Stat_t
	if unix.Stat(s.images+tenant, &info) != nil {
		return time.Time{}
	}
	return time.Unix(info.Ctim.Unix())
}

// ReplacedSince returns the tenants whose images replaced others after a time. It
// looks at every tenant that has ever changed, so it is for emergencies.
func (s *Store) ReplacedSince(since time.Time) (tenants []string) {
	folder, err := os.Open(s.root + previousFolder)
	if err != nil {
		return nil
	}
	defer folder.Close()
	for err == nil {
		var names []string
		names, err = folder.Readdirnames(1024)
		for _, name := range names {
			if s.committed(name).After(since) {
				tenants = append(tenants, name)
			}
		}
	}
	return tenants
}
