package purge

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"sort"

	"github.com/bulkhead/bulkhead/internal/edge/route"
)

// Mark is a moment in one tenant's purges on one node: a random series, and a count of
// the purges in it. No Mark is given out twice, whatever clocks and control do.
type Mark uint64

const (
	countBits = 24
	maxCount  = 1<<countBits - 1
)

// series changes when the whole tenant is purged. No item of another series is spared.
func (m Mark) series() uint64 { return uint64(m >> countBits) }

func (m Mark) count() uint32 { return uint32(m & maxCount) }

// record is a tenant's file: the format, the mark, the floor, the lengths, the entries,
// and a checksum of all those.
type record struct {
	mark Mark
	// floor is the count before which everything is purged.
	floor uint32
	// lengths has a bit for the length of each prefix among the entries.
	lengths [(maxPrefix + 1) / 8]byte
	// entries are in order of key. Each is a key, and the count of its latest purge.
	entries []byte
}

const (
	recordFormat = "bhp1"
	headSize     = len(recordFormat) + 8 + 4 + len(record{}.lengths)
	entrySize    = 8 + 4
	// maxPrefix is how much of a prefix counts. A longer one purges more than was asked.
	maxPrefix = 511
)

var le = binary.LittleEndian

func newRecord() record {
	return record{mark: Mark(rand.Uint64()|1<<63) &^ maxCount} //nolint:gosec // it need only differ from earlier ones
}

func (r *record) encode() []byte {
	data := append(make([]byte, 0, headSize+len(r.entries)+4), recordFormat...)
	data = le.AppendUint32(le.AppendUint64(data, uint64(r.mark)), r.floor)
	data = append(append(data, r.lengths[:]...), r.entries...)
	return le.AppendUint32(data, crc32.ChecksumIEEE(data))
}

func decode(data []byte) (r record, ok bool) {
	end := len(data) - 4
	if end < headSize || (end-headSize)%entrySize != 0 || crc32.ChecksumIEEE(data[:end]) != le.Uint32(data[end:]) {
		return r, false
	}
	head, ok := bytes.CutPrefix(data[:headSize], []byte(recordFormat))
	r.mark, r.floor, r.entries = Mark(le.Uint64(head)), le.Uint32(head[8:]), data[headSize:end]
	copy(r.lengths[:], head[12:])
	return r, ok
}

func (r *record) size() int { return len(r.entries) / entrySize }

func (r *record) entry(i int) (key, uint32) {
	return key(le.Uint64(r.entries[i*entrySize:])), le.Uint32(r.entries[i*entrySize+8:])
}

// purgedAt returns the count of a key's latest purge, or zero.
func (r *record) purgedAt(wanted key) uint32 {
	i := sort.Search(r.size(), func(i int) bool { return key(le.Uint64(r.entries[i*entrySize:])) >= wanted })
	if i < r.size() {
		if k, count := r.entry(i); k == wanted {
			return count
		}
	}
	return 0
}

func (r *record) spares(since Mark, host, path []byte, tags Tags) bool {
	if since.series() != r.mark.series() || since.count() < r.floor || since > r.mark {
		return false
	}
	scopes := scopesOf(host)
	purged := func(k key) bool {
		for _, scope := range scopes {
			if r.purgedAt(k.within(scope)) > since.count() {
				return true
			}
		}
		return false
	}
	for ; len(tags) >= tagSize; tags = tags[tagSize:] {
		if purged(key(le.Uint64(tags))) {
			return false
		}
	}
	var parsed route.Path
	path, _, _ = bytes.Cut(path, []byte("?"))
	parsed.Parse(path)
	prefix := prefixKey
	for i, c := range parsed.Normal[:min(len(parsed.Normal), maxPrefix)] {
		if prefix = prefix.add(c); r.lengths[(i+1)/8]&(1<<((i+1)%8)) != 0 && purged(prefix) {
			return false
		}
	}
	return !purged(hash(pathKey, parsed.Normal))
}
