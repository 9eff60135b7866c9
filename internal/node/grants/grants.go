// Package grants is what a node knows of tunnels' tokens. The agent copies their digests from
// control to the disk, and the hub reads only the disk. So tunnels open while control and the
// agent are dead, and a token that is revoked meanwhile works until both are back.
//
// Each wire.Shelf that is not empty is one file, which is replaced whole.
package grants

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// Key returns the key by which connectors know the node with this seed.
func Key(seed []byte) ed25519.PrivateKey {
	mac := hmac.New(sha256.New, seed)
	mac.Write([]byte("tunnel key"))
	return ed25519.NewKeyFromSeed(mac.Sum(nil))
}

// Any reports whether a data folder has a token that opens a tunnel, or once did and has expired.
func Any(data string) bool {
	present, _ := in(data).present()
	return len(present) > 0
}

// folder holds the shelves.
type folder string

func in(data string) folder { return folder(filepath.Join(data, "node", "grants")) }

func (f folder) path(number uint8) string {
	return filepath.Join(string(f), fmt.Sprintf("%02x", number))
}

// present lists the shelves that have a file.
func (f folder) present() (numbers []uint8, err error) {
	entries, err := os.ReadDir(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if number, err := strconv.ParseUint(entry.Name(), 16, 8); err == nil {
			numbers = append(numbers, uint8(number))
		}
	}
	return numbers, err
}

// damaged is a stamp that control never gives.
const damaged = -1

// copied is a shelf as it was read. The zero value is an empty one.
type copied struct {
	wire.Shelf
	// file is nil where it had only just been written: another could then follow with the
	// same time, and look the same.
	file fs.FileInfo
}

// refresh reads a shelf again, unless its file is the same. While the file cannot be read,
// the copy stays. A damaged one holds no grants.
func (f folder) refresh(c *copied, number uint8) error {
	file, err := os.Stat(f.path(number))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		*c = copied{}
		return nil
	case err != nil:
		return err
	case c.file != nil && os.SameFile(file, c.file) && file.ModTime().Equal(c.file.ModTime()) && file.Size() == c.file.Size():
		return nil
	}
	if time.Since(file.ModTime()).Abs() < time.Second {
		file = nil
	}
	text, err := os.ReadFile(f.path(number))
	if err != nil {
		return err
	}
	if *c = (copied{file: file}); json.Unmarshal(text, &c.Shelf) != nil || c.Number != number || c.Stamp <= 0 {
		c.Shelf = wire.Shelf{Stamp: damaged}
	}
	return nil
}

// save has one caller at a time, the agent, so the draft needs no name of its own.
func (f folder) save(shelf wire.Shelf) error {
	if len(shelf.Grants) == 0 {
		return os.RemoveAll(f.path(shelf.Number))
	}
	text, err := json.Marshal(shelf)
	if err := errors.Join(err, os.MkdirAll(string(f), 0o700)); err != nil {
		return err
	}
	draft, err := os.OpenFile(filepath.Join(string(f), "draft"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = draft.Write(text)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), f.path(shelf.Number))
}

// sync makes the saves so far outlast a loss of power.
func (f folder) sync() {
	if dir, err := os.Open(string(f)); err == nil {
		_, _ = dir.Sync(), dir.Close()
	}
}
