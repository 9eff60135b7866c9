//go:build !linux

package follow

import (
	"io/fs"
	"time"
)

func changed(info fs.FileInfo) time.Time { return info.ModTime() }

func inode(fs.FileInfo) int64 { return 0 }
