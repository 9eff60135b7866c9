package store

import (
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/image"
)

// Standing is what the store knows of a tenant's present release.
type Standing struct {
	Image *image.Image
	// Good is false while the release is on probation.
	Good bool
	// Committed is when the release was put in place. New certificates do not move it.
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

// committed is the image's time of modification, which date sets.
func (s *Store) committed(tenant string) time.Time {
	var info unix.Stat_t
	if unix.Stat(s.images+tenant, &info) != nil {
		return time.Time{}
	}
	return time.Unix(info.Mtim.Unix())
}

// date gives a change's file its time of commitment: that of the image which it replaces,
// where only certificates differ. A failure leaves the time at which it was staged.
func (s *Store) date(change *Change, renewal bool) {
	times := []unix.Timespec{{Nsec: unix.UTIME_OMIT}, {Nsec: unix.UTIME_NOW}}
	if renewal {
		times[1] = unix.NsecToTimespec(s.committed(change.Tenant).UnixNano())
	}
	_ = unix.UtimesNano(change.Staged.path, times)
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
