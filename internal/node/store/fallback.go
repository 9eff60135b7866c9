package store

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/image"
)

// The folders that hold, under a tenant's name, links to the images of its last
// release, of the one before that until a later one is known to be good, and of its
// last known good one; and why it is quarantined. Each is made when it is first needed.
const (
	previousFolder   = "previous/"
	elderFolder      = "elder/"
	goodFolder       = "good/"
	quarantineFolder = "quarantine/"
)

// keepFallback is called just before a change replaces or removes its tenant's image,
// which is old, or nil where it has no sound one.
func (s *Store) keepFallback(change *Change, old *image.Image) error {
	tenant := change.Tenant
	if change.Image == nil {
		return errors.Join(s.dropFallbacks(tenant, previousFolder, elderFolder, goodFolder), s.Lift(tenant))
	}
	if err := s.keepReplaced(change, old); err != nil || change.Quarantined == "" {
		return err
	}
	return s.Quarantine(tenant, change.Quarantined) // before a worker can find the image
}

func (s *Store) keepReplaced(change *Change, old *image.Image) error {
	tenant := change.Tenant
	if old == nil {
		return nil // there is nothing to return to
	}
	next, err := image.Open(change.Image)
	if err == nil && sameRelease(old, next) {
		return nil
	}
	// A tenant that returns to its previous release leaves one that failed somewhere.
	previous := s.fallbackImage(previousFolder, tenant)
	if returns := err == nil && sameRelease(previous, next); returns || change.Undoes || s.Quarantined(tenant) != "" {
		return s.stepBack(tenant, old, next)
	}
	if previous != nil && len(old.Release()) > 0 && !sameRelease(previous, old) {
		if good := s.fallbackImage(goodFolder, tenant); !sameRelease(good, old) && !sameRelease(good, previous) {
			if err := s.moveFallback(previousFolder, elderFolder, tenant); err != nil {
				return err
			}
		}
	}
	if len(old.Release()) == 0 {
		if err := s.MarkGood(tenant); err != nil {
			return err
		}
	}
	return s.linkFallback(previousFolder, tenant)
}

// stepBack drops the fallbacks that a tenant cannot return to once it has left a
// faulty image for the next, which may be nil.
func (s *Store) stepBack(tenant string, faulty, next *image.Image) error {
	if sameRelease(s.fallbackImage(goodFolder, tenant), faulty) {
		if err := s.dropFallback(goodFolder, tenant); err != nil {
			return err
		}
	}
	for _, folder := range []string{elderFolder, previousFolder} {
		img := s.fallbackImage(folder, tenant)
		if img != nil && (sameRelease(img, faulty) || sameRelease(img, next) || next != nil && img.Version() > next.Version()) {
			if err := s.dropFallback(folder, tenant); err != nil {
				return err
			}
		}
	}
	if s.fallbackImage(previousFolder, tenant) == nil && s.fallbackImage(elderFolder, tenant) != nil {
		return s.moveFallback(elderFolder, previousFolder, tenant)
	}
	return nil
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
	if err := s.Lift(change.Tenant); err != nil {
		return err
	}
	if change.Good {
		return s.MarkGood(change.Tenant)
	}
	if change.Present {
		return nil
	}
	// A good release that comes again has new certificates, which its fallback needs too.
	if good := s.fallbackImage(goodFolder, change.Tenant); good != nil {
		if next, _ := image.Open(change.Image); sameRelease(good, next) {
			return s.MarkGood(change.Tenant)
		}
	}
	return nil
}

// MarkGood makes a tenant's present image its last known good one.
func (s *Store) MarkGood(tenant string) error {
	if err := s.linkFallback(goodFolder, tenant); err != nil {
		return err
	}
	return s.dropFallback(elderFolder, tenant)
}

func (s *Store) moveFallback(from, to, tenant string) error {
	err := rename(s.root+from+tenant, s.root+to+tenant)
	if errors.Is(err, fs.ErrNotExist) && os.MkdirAll(s.root+to, 0o700) == nil {
		return rename(s.root+from+tenant, s.root+to+tenant)
	}
	return err
}

func (s *Store) dropFallbacks(tenant string, folders ...string) (err error) {
	for _, folder := range folders {
		err = errors.Join(err, s.dropFallback(folder, tenant))
	}
	return err
}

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
	for _, folder := range []string{previousFolder, elderFolder, goodFolder} {
		if data, img := s.fallback(folder, tenant); img != nil && !sameRelease(img, present) {
			return data
		}
	}
	return nil
}

// Elder returns the sound image that a tenant had before its previous one, or else its
// last known good one, or nil.
func (s *Store) Elder(tenant string) []byte {
	if data, _ := s.fallback(elderFolder, tenant); data != nil {
		return data
	}
	return s.LastGood(tenant)
}

// LastGood returns the sound image of a tenant's last known good release, or nil.
func (s *Store) LastGood(tenant string) []byte {
	data, _ := s.fallback(goodFolder, tenant)
	return data
}
