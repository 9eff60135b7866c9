package store

import (
	"cmp"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/image"
)

// maxReason bounds why a tenant is quarantined.
const maxReason = 1024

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
