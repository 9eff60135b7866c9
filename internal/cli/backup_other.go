//go:build !linux

package cli

import "os"

// Control runs on Linux alone, so here no data folder is ever in use.

func folderInUse(string) bool { return false }

func takeFolder(data string) error { return os.MkdirAll(data, 0o700) }
