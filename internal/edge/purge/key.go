package purge

import (
	"bytes"
	"math/bits"
)

// key is a hash of what a purge names, without regard to letter case. It is FNV-1a, since
// a path's prefixes then come with it. Two that collide purge each other, within a tenant.
type key uint64

// Each kind of key starts from its own value.
const (
	pathKey key = 0xcbf29ce484222325 + iota<<32
	prefixKey
	tagKey
	hostKey
	// anyTag is purged with every tag, and stands for those that an item has no room for.
	anyTag
)

func (k key) add(c byte) key {
	if 'A' <= c && c <= 'Z' {
		c += 'a' - 'A'
	}
	return (k ^ key(c)) * 0x100000001b3
}

func hash[T string | []byte](k key, text T) key {
	for i := range len(text) {
		k = k.add(text[i])
	}
	return k
}

// everyHost is the scope of a purge that names no domain.
const everyHost key = 0

func (k key) within(scope key) key { return k ^ key(bits.RotateLeft64(uint64(scope), 29)) }

// scopesOf returns the scopes that cover a host: all, itself, and its wildcard.
func scopesOf(host []byte) [3]key {
	parent := host[max(bytes.IndexByte(host, '.'), 0):]
	return [3]key{everyHost, hash(hostKey, host), hash(hostKey.add('*'), parent)}
}
