// Package durable replaces files so that after a crash each holds what it held before, or all
// that is new.
package durable

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
)

// Replace puts what write writes at path, by way of draft: an empty file in the same folder,
// which it closes and leaves no trace of. If write fails, the file stays as it was.
func Replace(path string, draft *os.File, write func(io.Writer) error) error {
	defer func() { _ = os.Remove(draft.Name()) }()
	if err := write(draft); err != nil {
		_ = draft.Close()
		return err
	}
	if err := errors.Join(draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil || runtime.GOOS == "windows" { // It cannot sync a folder.
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
