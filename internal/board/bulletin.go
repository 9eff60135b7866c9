package board

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Bulletins are how the processes that contain tenants talk. Each has one writer, and
// outlasts its replacement.
type Bulletins struct {
	// The supervisor writes wire.Rulings for ingress and workers, the latest
	// []wire.Incident for the agent, and its guard's testimony for the link.
	Rulings, Incidents, Testimony Bulletin
	// The link writes the testimony of the nodes that it hears, as a JSON object by
	// their names, and the site's other nodes as a []wire.Peer.
	Hearsay, Peers Bulletin
	// The agent writes control's wire.Mandates, and as a JSON object by tenant, why
	// each release that the store holds in quarantine is there.
	Mandates, Sealed Bulletin
	// The agent writes the []wire.Challenge that workers are to answer.
	Challenges Bulletin
	// The agent writes the watches of those who tail a tenant, with their lease.
	Watches Bulletin
}

// MaxBulletinSize is the size of the JSON that a Bulletin holds.
const MaxBulletinSize = 512*kib - 16

// Bulletin is a JSON value that one process writes while others read. A writer that
// stops half way leaves the value before it whole.
type Bulletin struct {
	version atomic.Uint32
	// Version n is on page n%2.
	pages [2]struct {
		length atomic.Uint64
		words  [MaxBulletinSize / 8]atomic.Uint64
	}
}

// Version moves with each write, and is zero before the first.
func (b *Bulletin) Version() uint32 { return b.version.Load() }

// Write replaces the value, and reports whether it fits.
func (b *Bulletin) Write(value any) bool {
	text, err := json.Marshal(value)
	if err != nil || len(text) > MaxBulletinSize {
		return false
	}
	next := b.version.Load() + 1
	page := &b.pages[next%2]
	page.length.Store(uint64(len(text)))
	text = append(text, make([]byte, 7)...)
	for i := range len(text) / 8 {
		page.words[i].Store(binary.LittleEndian.Uint64(text[8*i:]))
	}
	b.version.Store(next)
	b.Wake()
	return true
}

// Read decodes the value, and returns its version. Before the first write, and where
// the value is not of this type, it reports false.
func (b *Bulletin) Read(value any) (version uint32, ok bool) {
	for {
		version = b.version.Load()
		page := &b.pages[version%2]
		length := min(page.length.Load(), MaxBulletinSize)
		text := make([]byte, 0, length+7)
		for i := range (length + 7) / 8 {
			text = binary.LittleEndian.AppendUint64(text, page.words[i].Load())
		}
		if b.version.Load() == version {
			return version, version != 0 && json.Unmarshal(text[:length], value) == nil
		}
	}
}

// Await returns once the version is not seen, after patience, or at a Wake. It holds a thread.
func (b *Bulletin) Await(seen uint32, patience time.Duration) {
	timeout := unix.NsecToTimespec(int64(patience))
	_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&b.version)), futexWait, uintptr(seen), uintptr(unsafe.Pointer(&timeout)), 0, 0)
}

// Wake ends every Await that is under way.
func (b *Bulletin) Wake() {
	_, _, _ = unix.RawSyscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&b.version)), futexWake, math.MaxInt32)
}

// Follower keeps a bulletin's value decoded. It is safe for concurrent use.
type Follower[T any] struct {
	bulletin *Bulletin
	latest   atomic.Pointer[edition[T]]
}

type edition[T any] struct {
	value   T
	version uint32
}

// Follow returns a follower of a bulletin.
func Follow[T any](b *Bulletin) *Follower[T] {
	f := &Follower[T]{bulletin: b}
	f.latest.Store(new(edition[T]))
	return f
}

// Latest returns the value, which is not to be changed, and its version. While that
// stays the same, it costs two loads.
func (f *Follower[T]) Latest() (*T, uint32) {
	latest := f.latest.Load()
	if latest.version != f.bulletin.Version() {
		latest = new(edition[T])
		latest.version, _ = f.bulletin.Read(&latest.value)
		f.latest.Store(latest)
	}
	return &latest.value, latest.version
}
