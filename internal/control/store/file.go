package store

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/bulkhead/bulkhead/internal/durable"
)

// WriteFile replaces the file at path, durably: after a crash it holds either
// what it held before or all of data.
func WriteFile(path string, data []byte, mode os.FileMode) error {
	return StreamFile(path, mode, func(to io.Writer) error {
		_, err := to.Write(data)
		return err
	})
}

// StreamFile is WriteFile with what write writes. If that fails, the file stays as it was.
func StreamFile(path string, mode os.FileMode, write func(io.Writer) error) error {
	err := replaceFile(path, mode, write)
	if errors.Is(err, syscall.ENOSPC) {
		return fmt.Errorf("cannot write %s: %w; free some space and try again", path, ErrFull)
	}
	// These name the temporary file.
	if failure, ok := errors.AsType[*os.PathError](err); ok {
		return fmt.Errorf("cannot write %s: %w", path, failure.Err)
	}
	if failure, ok := errors.AsType[*os.LinkError](err); ok {
		return fmt.Errorf("cannot write %s: %w", path, failure.Err)
	}
	return err
}

func replaceFile(path string, mode os.FileMode, write func(io.Writer) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	return durable.Replace(path, file, func(to io.Writer) error {
		if err := write(to); err != nil {
			return err
		}
		return file.Chmod(mode)
	})
}
