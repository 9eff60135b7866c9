// Package site is what a node keeps on disk of itself as a layer, and of its site's
// other nodes, so that the link needs neither control nor the agent to start.
//
// Each file is the owner's alone to read, and is replaced whole.
package site

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// Folder is the site's part of a data folder.
type Folder string

// The files. The agent writes the members, and the link the layers.
const (
	keyFile     = "key"
	membersFile = "members"
	layersFile  = "layers"
)

// In returns the folder within a data folder.
func In(data string) Folder { return Folder(filepath.Join(data, "node", "site")) }

func (f Folder) path(file string) string { return filepath.Join(string(f), file) }

// Key returns the node's key. The first process to ask makes it.
func (f Folder) Key() (ed25519.PrivateKey, error) {
	secret, err := os.ReadFile(f.path(keyFile))
	if errors.Is(err, fs.ErrNotExist) {
		secret = make([]byte, ed25519.SeedSize)
		_, _ = rand.Read(secret) // never fails
		// A hard link, unlike a rename, fails where another process has come first.
		if err = f.write(keyFile, secret, os.Link); errors.Is(err, fs.ErrExist) {
			secret, err = os.ReadFile(f.path(keyFile))
		}
	}
	if err != nil {
		return nil, err
	}
	if len(secret) != ed25519.SeedSize {
		return nil, fmt.Errorf("%s is damaged; delete it, and the node gets a new key", f.path(keyFile))
	}
	return ed25519.NewKeyFromSeed(secret), nil
}

// KeyText returns a public key as a wire.Member has it.
func KeyText(key ed25519.PublicKey) string { return hex.EncodeToString(key) }

// Members returns the other nodes that were last saved for this site. A lost list is empty.
func (f Folder) Members(site string) []wire.Member {
	var saved wire.Members
	if !f.read(membersFile, &saved) || saved.Site != site {
		return nil
	}
	return saved.Items
}

// SaveMembers replaces the list of the other nodes.
func (f Folder) SaveMembers(site string, members []wire.Member) error {
	return f.save(membersFile, wire.Members{Site: site, Items: members})
}

// Stamp differs after each save.
type Stamp struct{ modified, size int64 }

// MembersStamp is cheap to ask for. Ask before reading the members.
func (f Folder) MembersStamp() Stamp {
	info, err := os.Stat(f.path(membersFile))
	if err != nil {
		return Stamp{}
	}
	return Stamp{info.ModTime().UnixNano(), info.Size()}
}

// Layer is what another node has said of itself.
type Layer struct {
	// Key is the one that it had then.
	Key string `json:"key"`
	// Seed is a secret.
	Seed      []byte `json:"seed"`
	Workers   int    `json:"workers"`
	ShardSize int    `json:"shard_size"`
}

// Layers returns those last saved, by name.
func (f Folder) Layers() (layers map[string]Layer) {
	if !f.read(layersFile, &layers) {
		return nil
	}
	return layers
}

// SaveLayers replaces the layers.
func (f Folder) SaveLayers(layers map[string]Layer) error { return f.save(layersFile, layers) }

func (f Folder) read(file string, value any) bool {
	text, err := os.ReadFile(f.path(file))
	return err == nil && json.Unmarshal(text, value) == nil
}

func (f Folder) save(file string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return f.write(file, text, os.Rename)
}

// write syncs a new file, and has place give it its name.
func (f Folder) write(name string, data []byte, place func(from, to string) error) error {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(string(f), ".new-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return place(file.Name(), f.path(name))
}
