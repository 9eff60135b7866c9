package follow

import (
	"io/fs"
	"os"
)

// stamp is a digest of the metadata of one or more files. It is never zero.
type stamp uint64

// with adds a file, whose info is nil if it could not be had.
func (s stamp) with(info fs.FileInfo) stamp {
	var words [5]int64
	if info != nil {
		words = [5]int64{info.Size(), int64(info.Mode()), info.ModTime().UnixNano(), changed(info).UnixNano(), inode(info)}
	}
	for _, word := range words {
		s = (s ^ stamp(word)) * 0x9e3779b97f4a7c15
		s ^= s >> 32
	}
	return s | 1
}

// stat follows links, and returns nil for a file that is missing or out of reach.
func stat(path string) fs.FileInfo {
	info, err := os.Stat(path)
	if err != nil {
		return nil
	}
	return info
}
