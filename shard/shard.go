// Package shard gives each key, such as a tenant's name, a shuffle shard: a few
// workers out of many, so that two keys seldom have all their workers in common.
// With several layers of workers, each with its own seed, they almost never do.
//
// [Pick] guarantees that:
//   - the same arguments give the same shard, on every platform and in every release;
//   - every ordered choice of workers is equally likely;
//   - shards under different seeds, or for different keys, are independent;
//   - without the seed, no one can work out a key's shard;
//   - a shard is a prefix of every larger shard for the same seed, key and workers.
//
// It is not consistent hashing: a change in the number of workers redraws every shard.
//
// [Layout] has the arithmetic of collisions. Everything is safe for concurrent use.
package shard

import (
	"crypto/sha256"
	"encoding/binary"
)

// Pick returns key's shard: size distinct workers, numbered from 0 to workers-1.
// The slice is the caller's. Time and memory grow with size, not with workers.
//
// A size above workers gives them all, and a size or workers below 1 gives nil.
// Any seed works, but only a secret one (16 random bytes or more) stops those
// who choose keys from choosing their neighbours.
func Pick(seed []byte, key string, workers, size int) []int {
	size = min(size, workers)
	if size < 1 {
		return nil
	}
	random := newStream(seed, key)
	shard := make([]int, size)

	// This is a Fisher-Yates shuffle, stopped early. Position p holds worker
	// p+offset[p], so only the positions that were swapped take memory.
	offset := make(map[int]int)
	for i := range shard {
		j := i + int(random.below(uint64(workers-i)))
		shard[i] = j + offset[j]
		offset[j] = i + offset[i] - j
	}
	return shard
}

// label keeps these hashes apart from any other use of the same seed.
const label = "bulkhead/shard/v1"

// stream yields the pseudo-random words that docs/sharding.md specifies. Its
// output is frozen: a change would move every tenant of every user.
type stream struct {
	root  [sha256.Size]byte
	block [sha256.Size]byte
	drawn uint64 // words so far
}

func newStream(seed []byte, key string) stream {
	input := append(make([]byte, 0, 192), label...)
	input = binary.BigEndian.AppendUint64(input, uint64(len(seed)))
	input = append(input, seed...)
	input = append(input, key...)
	return stream{root: sha256.Sum256(input)}
}

func (s *stream) next() uint64 {
	const wordsPerBlock = sha256.Size / 8
	word := s.drawn % wordsPerBlock
	if word == 0 {
		var input [sha256.Size + 8]byte
		copy(input[:], s.root[:])
		binary.BigEndian.PutUint64(input[sha256.Size:], s.drawn/wordsPerBlock)
		s.block = sha256.Sum256(input[:])
	}
	s.drawn++
	return binary.BigEndian.Uint64(s.block[8*word:])
}

// below returns a uniform number in [0, n). It discards words under 2^64 mod n,
// which would favour the low numbers.
func (s *stream) below(n uint64) uint64 {
	for {
		if word := s.next(); word >= -n%n {
			return word % n
		}
	}
}
