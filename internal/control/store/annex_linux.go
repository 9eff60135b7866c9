package store

import "golang.org/x/sys/unix"

// cramped keeps half as much free as the cache does, so a full cache leaves room for history.
func cramped(path string) bool {
	var disk unix.Statfs_t
	return unix.Statfs(path, &disk) == nil && int64(disk.Bavail)*disk.Frsize < min(int64(disk.Blocks)*disk.Frsize/20, 512<<20)
}
