package agent

import (
	"crypto/sha256"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Limits of the prepared images. One that has been dropped is looked up if it is needed.
const (
	shelfImages = 1 << 16
	shelfBytes  = 2 << 30
	shelfLife   = 10 * time.Minute
)

// shelf keeps each tenant's latest prepared image on disk, for this agent's life at
// most. It is safe for concurrent use.
type shelf struct {
	mu     sync.Mutex
	images *simplelru.LRU[string, *shelved] // by tenant
	bytes  int64
}

type shelved struct {
	release string
	file    *store.Staged
	// sum is that of what was tasted.
	sum   [sha256.Size]byte
	size  int64
	since time.Time
}

func newShelf() *shelf {
	s := new(shelf)
	s.images, _ = simplelru.NewLRU(shelfImages, func(_ string, old *shelved) {
		s.bytes -= old.size
		old.file.Discard()
	})
	return s
}

// put replaces what is prepared for a tenant. With no file, nothing is.
func (s *shelf) put(release wire.TenantRelease, file *store.Staged, image []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.images.Remove(release.Name); file == nil {
		return
	}
	s.images.Add(release.Name, &shelved{release.Release, file, sha256.Sum256(image), int64(len(image)), time.Now()})
	for s.bytes += int64(len(image)); s.bytes > shelfBytes; {
		s.images.RemoveOldest()
	}
}

// take gives the caller a release's file and its image, if it is there and unharmed.
func (s *shelf) take(release wire.TenantRelease) (*store.Staged, []byte) {
	s.mu.Lock()
	found, ok := s.images.Peek(release.Name)
	if !ok || found.release != release.Release {
		s.mu.Unlock()
		return nil, nil
	}
	file := found.file
	found.file = nil
	s.images.Remove(release.Name)
	s.mu.Unlock()
	image, err := file.Read()
	if err != nil || sha256.Sum256(image) != found.sum {
		file.Discard()
		return nil, nil
	}
	return file, image
}

func (s *shelf) drop(tenant string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.images.Remove(tenant)
}

// dropBefore drops the images that were prepared before a time.
func (s *shelf) dropBefore(limit time.Time) {
	for s.dropOldest(limit) {
	}
}

func (s *shelf) dropOldest(limit time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	tenant, oldest, ok := s.images.GetOldest()
	return ok && !oldest.since.After(limit) && s.images.Remove(tenant)
}
