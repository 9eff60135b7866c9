package follow

import (
	"io/fs"
	"syscall"
	"time"
)

// changed returns the inode's change time, which no tool can set back.
func changed(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix())
}

func inode(info fs.FileInfo) int64 { return int64(info.Sys().(*syscall.Stat_t).Ino) }
