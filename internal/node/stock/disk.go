package stock

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/edge/platform"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func isFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

func outOfDescriptors(err error) bool {
	return errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE)
}

func (s *shelf) stagedPath(file platform.File) string { return s.folder.Path(s.kind, file) + ".staged" }

// stage syncs a prepared file, and names it where no worker looks.
func (s *shelf) stage(path string) (platform.File, error) {
	opened, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	file, err := platform.Identify(opened)
	if err = errors.Join(err, opened.Sync(), opened.Close()); err != nil {
		return 0, err
	}
	return file, os.Rename(path, s.stagedPath(file))
}

// install moves a version's file into place, if it is staged.
func (s *shelf) install(held platform.Held) error {
	if _, staged := s.staged[held.SHA256]; !staged {
		return nil
	}
	// If this fails, it is fetched again.
	maps.DeleteFunc(s.staged, func(_ string, file platform.File) bool { return file == held.File })
	path := s.folder.Path(s.kind, held.File)
	if err := os.Rename(s.stagedPath(held.File), path); err != nil {
		return err
	}
	if opened, err := held.File.Check(path, &s.slot.Sound); err == nil { // so that no worker need
		_ = opened.Close()
	}
	return syncPath(string(s.folder))
}

// save writes the records.
func (k *Keeper) save() error {
	k.unsaved = true
	path := k.folder.Join(platform.RecordsName)
	text, err := json.Marshal(k.records)
	if err == nil {
		err = errors.Join(os.MkdirAll(string(k.folder), 0o700), os.WriteFile(path+".new", text, 0o600))
	}
	if err == nil {
		err = syncPath(path + ".new")
	}
	if err == nil {
		err = os.Rename(path+".new", path)
	}
	if err == nil {
		err = syncPath(string(k.folder))
	}
	k.unsaved = err != nil
	return err
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// sweep removes the kind's files that are not needed. Nothing may be under way.
func (s *shelf) sweep() {
	if t := s.target; t != nil {
		for digest := range s.staged {
			names := func(ref *wire.DataRef) bool { return ref != nil && ref.SHA256 == digest }
			if !names(t.Serve) && !names(t.Prepare) && !names(t.Fallback) {
				delete(s.staged, digest)
				s.swept = false
			}
		}
	}
	if s.swept {
		return
	}
	needed := map[string]bool{}
	for _, held := range []platform.Held{s.Serving, s.Previous, s.Good} {
		needed[s.folder.Path(s.kind, held.File)] = true
	}
	for _, file := range s.staged {
		needed[s.stagedPath(file)] = true
	}
	entries, _ := os.ReadDir(string(s.folder)) // there may be no folder yet
	for _, entry := range entries {
		if path := filepath.Join(string(s.folder), entry.Name()); strings.HasPrefix(entry.Name(), string(s.kind)) && !needed[path] {
			_ = os.Remove(path) // the next sweep tries again
		}
	}
	s.swept = true
}
