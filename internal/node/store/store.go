// Package store is a node's tenants on disk: a file for each image, and a symbolic
// link for each host that points at its tenant's file.
//
// Opening the store reads none of it, so start-up does not grow with the number of
// tenants. An image is replaced by a rename after a sync: a reader sees the old
// one or the new, and a crash at any point leaves a store that serves.
package store

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/image"
)

// Store is the node's part of a data folder. Any process may read it, and one
// may write.
type Store struct {
	root, hosts, images, staging string

	// staged numbers the files in staging, after a prefix that is this Store's alone.
	prefix string
	staged atomic.Uint64
	// syncing is held by Sync. The flags say which folders have changed since.
	syncing                   sync.Mutex
	imagesMoved, hostsChanged atomic.Bool
	// retiring counts the files that batches have retained.
	retiring atomic.Int32
	// quarantines holds a token once one has begun or ended.
	quarantines chan struct{}
}

// Open returns the store in a data folder.
func Open(data string) *Store {
	root := filepath.Join(data, "node") + "/"
	return &Store{
		root: root, hosts: root + "hosts/", images: root + "images/", staging: root + "staging/", prefix: "." + rand.Text()[:8] + "-",
		quarantines: make(chan struct{}, 1),
	}
}

// seedSize is the size of a node's secret.
const seedSize = 32

// Prepare makes what a new store lacks, and returns the node's secret.
func (s *Store) Prepare() ([]byte, error) {
	if err := s.makeFolders(); err != nil {
		return nil, err
	}
	path := s.root + "seed"
	seed, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		seed = make([]byte, seedSize)
		_, _ = rand.Read(seed) // never fails
		if err = writeFile(path+".new", seed, true); err == nil {
			err = os.Rename(path+".new", path)
		}
	}
	if err == nil && len(seed) != seedSize {
		err = fmt.Errorf("%s is damaged; delete it, and tenants get new shards", path)
	}
	return seed, err
}

func (s *Store) makeFolders() error {
	for _, folder := range []string{s.hosts, s.images, s.staging} {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return err
		}
	}
	return nil
}

// ValidName reports whether a tenant's name can be that of its image.
func ValidName(name string) bool {
	return name != "" && name[0] != '.' && !strings.ContainsAny(name, "/\x00")
}

// Empty reports whether the store holds no tenant that could be served.
func (s *Store) Empty() bool { return count(s.images, 1) == 0 || count(s.hosts, 1) == 0 }

// CountTenants counts the store's tenants, up to limit.
func (s *Store) CountTenants(limit int) int { return count(s.images, limit) }

func count(path string, limit int) int {
	folder, err := os.Open(path)
	if err != nil {
		return 0
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(limit)
	return len(names)
}

// Holds reports whether the store has an image, sound or not, under any given name.
func (s *Store) Holds(tenant string) bool {
	return ValidName(tenant) && unix.Access(s.images+tenant, unix.F_OK) == nil
}

// Tenants returns the set of tenants that have an image.
func (s *Store) Tenants() (map[string]bool, error) {
	files, err := os.ReadDir(s.images)
	tenants := make(map[string]bool, len(files))
	for _, file := range files {
		if ValidName(file.Name()) {
			tenants[file.Name()] = true
		}
	}
	return tenants, err
}

// Owner returns the tenant that has exactly this host or wildcard, or "".
func (s *Store) Owner(host string) (string, error) {
	target, err := os.Readlink(s.hosts + host)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, unix.ENAMETOOLONG):
		return "", nil
	case err != nil:
		return "", err
	}
	return filepath.Base(target), nil
}

// Read returns the bytes of a tenant's image, on the heap.
func (s *Store) Read(tenant string) ([]byte, error) { return readImage(s.images + tenant) }

// readImage makes its own system calls: an os.File costs as much again as a small read.
func readImage(path string) ([]byte, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	var info unix.Stat_t
	if err := unix.Fstat(fd, &info); err != nil {
		return nil, &os.PathError{Op: "stat", Path: path, Err: err}
	}
	if info.Size > image.MaxSize {
		return nil, fmt.Errorf("%s is too large to be an image", path)
	}
	data := make([]byte, info.Size)
	for rest := data; len(rest) > 0; {
		switch n, err := unix.Read(fd, rest); {
		case n > 0:
			rest = rest[n:]
		case !errors.Is(err, unix.EINTR):
			return nil, &os.PathError{Op: "read", Path: path, Err: cmp.Or(err, io.ErrUnexpectedEOF)}
		}
	}
	return data, nil
}

// Image returns a tenant's image.
func (s *Store) Image(tenant string) (*image.Image, error) {
	data, err := s.Read(tenant)
	if err != nil {
		return nil, err
	}
	return image.Open(data)
}

func writeFile(path string, data []byte, durable bool) error {
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CREAT|unix.O_TRUNC|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return &os.PathError{Op: "open", Path: path, Err: err}
	}
	file := os.NewFile(uintptr(fd), path)
	if _, err = file.Write(data); err == nil && durable {
		err = file.Sync()
	}
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	return err
}
