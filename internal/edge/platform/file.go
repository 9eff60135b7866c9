package platform

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// File names prepared bytes by their size and checksum, so that the name tells a damaged
// file from a sound one. Zero is no file: no data, or what is built in.
type File uint64

// Size returns its length in bytes.
func (f File) Size() int64 { return int64(f >> 32) }

// Folder is where a node keeps platform data.
type Folder string

// FolderIn returns the one in a node's data folder.
func FolderIn(data string) Folder { return Folder(filepath.Join(data, "node", "data")) }

// Join returns the path of a name in the folder.
func (f Folder) Join(name string) string { return filepath.Join(string(f), name) }

// Path returns that of a file that serves, or has served.
func (f Folder) Path(kind wire.DataKind, file File) string {
	return f.Join(fmt.Sprintf("%s-%016x", kind, uint64(file)))
}

// ErrDamaged is the error of a file that is not what its name says.
var ErrDamaged = errors.New("the file is damaged")

// Identify reads all of a file, a piece at a time.
func Identify(r io.Reader) (File, error) {
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	size, err := io.Copy(sum, r)
	return File(size)<<32 | File(sum.Sum32()), err
}

// Check opens the file at path if it is sound. It reads none of it if sound shows that a
// process has done so since it was last written.
func (f File) Check(path string, sound *atomic.Uint64) (*os.File, error) {
	opened, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err = f.check(opened, sound); err != nil {
		_ = opened.Close()
		return nil, err
	}
	return opened, nil
}

func (f File) check(opened *os.File, sound *atomic.Uint64) error {
	info, err := opened.Stat()
	if err != nil {
		return err
	}
	if info.Size() != f.Size() {
		return ErrDamaged
	}
	stamp := uint64(f) ^ uint64(info.ModTime().UnixNano())
	if sound.Load() == stamp {
		return nil
	}
	found, err := Identify(io.NewSectionReader(opened, 0, f.Size()))
	if err != nil {
		return err
	}
	if found != f {
		return ErrDamaged
	}
	sound.Store(stamp)
	return nil
}
