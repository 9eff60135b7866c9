package store

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// fewFiles is the most that are synced one by one. More sync the whole file system
// once, which is cheaper for them but waits for others' writes too.
const fewFiles = 8

// Staged is an image on disk that no worker can see. It lasts until it is installed
// or discarded, or until another process calls Tidy.
type Staged struct {
	path  string
	flush *flush
}

// flush is one sync, which many files may share.
type flush struct {
	done chan struct{}
	err  error
}

// Stage writes an image. It is safe for concurrent use, also during a commit.
func (s *Store) Stage(image []byte) (*Staged, error) {
	file := &Staged{path: s.stagingPath()}
	err := writeFile(file.path, image, false)
	if errors.Is(err, fs.ErrNotExist) && s.makeFolders() == nil {
		err = writeFile(file.path, image, false)
	}
	if err != nil {
		file.Discard()
		return nil, err
	}
	return file, nil
}

func (s *Store) stagingPath() string {
	return s.staging + s.prefix + strconv.FormatUint(s.staged.Add(1), 36)
}

// Flush begins to make files durable, and returns at once. It skips those that
// are nil or have been flushed.
func (s *Store) Flush(files []*Staged) {
	var fresh []*Staged
	for _, file := range files {
		if file != nil && file.flush == nil {
			fresh = append(fresh, file)
		}
	}
	if len(fresh) <= fewFiles {
		for _, file := range fresh {
			file.flush = beginFlush(file.path, unix.Fsync)
		}
		return
	}
	shared := beginFlush(s.staging, unix.Syncfs)
	for _, file := range fresh {
		file.flush = shared
	}
}

func beginFlush(path string, call func(fd int) error) *flush {
	f := &flush{done: make(chan struct{})}
	go func() {
		f.err = syncPath(path, call)
		close(f.done)
	}()
	return f
}

// Wait returns once a file that was given to Flush is durable.
func (f *Staged) Wait() error {
	<-f.flush.done
	return f.flush.err
}

// Read returns what the file holds now.
func (f *Staged) Read() ([]byte, error) { return readImage(f.path) }

// Discard removes the file, unless it is nil or has been installed.
func (f *Staged) Discard() {
	if f != nil && f.path != "" {
		_ = unix.Unlink(f.path) // what stays is left to the next Tidy
		f.path = ""
	}
}

// Tidy removes what earlier writers have staged, and makes any folder that is lost.
func (s *Store) Tidy() error {
	if err := s.makeFolders(); err != nil {
		return err
	}
	// The folder itself stays: a full disk might not have room for it again.
	staged, err := os.ReadDir(s.staging)
	for _, file := range staged {
		if !strings.HasPrefix(file.Name(), s.prefix) {
			err = errors.Join(err, os.RemoveAll(s.staging+file.Name()))
		}
	}
	return err
}

// Sync makes durable all that has been installed. It is safe for concurrent use,
// and costs nothing where nothing has changed.
func (s *Store) Sync() error {
	s.syncing.Lock()
	defer s.syncing.Unlock()
	var flushes []*flush
	if s.imagesMoved.Swap(false) {
		flushes = append(flushes, beginFlush(s.images, unix.Fsync))
	}
	if s.hostsChanged.Swap(false) {
		flushes = append(flushes, beginFlush(s.hosts, unix.Fsync))
	}
	var err error
	for _, f := range flushes {
		<-f.done
		err = errors.Join(err, f.err)
	}
	if err != nil {
		s.imagesMoved.Store(true)
		s.hostsChanged.Store(true)
		return errors.Join(err, s.makeFolders())
	}
	return nil
}

func syncPath(path string, call func(fd int) error) error {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return &os.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	return os.NewSyscallError("sync", call(fd))
}
