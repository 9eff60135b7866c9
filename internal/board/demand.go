package board

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	requestSlots = 1 << 12
	// requestWindow is how many slots a request or an answer may be in.
	requestWindow = 8
	answerSlots   = 1 << 15
	// writeWithin is how long a slot is kept for a process that has begun to fill it.
	writeWithin = time.Second
)

// Demand is how serving processes ask the agent for a tenant that the store lacks.
// Asking never blocks. A request that finds no room is dropped, so whoever still
// needs it asks again.
type Demand struct {
	fill atomic.Uint32
	// Answered moves with each answer.
	Answered atomic.Uint32
	// Hosts are wanted by connections, and Tenants have failed to load.
	Hosts, Tenants Requests

	answers [answerSlots]answer
}

// The values of Demand.fill.
const (
	undecided = iota
	filling
	whole
)

// Decide settles whether the store is filling, if no process has yet.
func (d *Demand) Decide(isFilling func() bool) {
	if d.fill.Load() != undecided {
		return
	}
	state := uint32(whole)
	if isFilling() {
		state = filling
	}
	d.fill.CompareAndSwap(undecided, state)
}

// Filling reports whether control may have hosts that the store has yet to get.
func (d *Demand) Filling() bool { return d.fill.Load() == filling }

// SetFilling is for the agent alone.
func (d *Demand) SetFilling(is bool) {
	if is {
		d.fill.Store(filling)
	} else {
		d.fill.Store(whole)
	}
}

// Mend asks the agent to look at the image of a tenant that failed to load.
func (d *Demand) Mend(tenant string) { d.Tenants.add([]byte(tenant), requestKey([]byte(tenant))) }

// Answer is what the agent has found out about a host.
type Answer uint8

// The answers.
const (
	// Awaited is no answer yet.
	Awaited Answer = iota
	// Checked says that the store is right about the host, whether or not it has it.
	Checked
	// Unavailable says that the host's tenant, if it has one, cannot be had now.
	Unavailable
)

// answer is one host's. Where there is no room, the one that expires first gives way.
type answer struct {
	key atomic.Uint64
	// state is the Time at which it expires, with the Answer in its lowest byte.
	state atomic.Int64
}

// Ask returns the answer about a canonical host. With none, it asks for one.
func (d *Demand) Ask(host []byte) Answer {
	key := requestKey(host)
	for i := range uint64(requestWindow) {
		slot := &d.answers[(key+i)%answerSlots]
		if state := slot.state.Load(); slot.key.Load() == key && slot.state.Load() == state && Time(state) > Now() {
			return Answer(state & 0xff)
		}
	}
	d.Hosts.add(host, key)
	return Awaited
}

// Tell sets the answer about a host, which is not asked for again while that lasts.
// One goroutine of the agent calls it at a time.
func (d *Demand) Tell(host string, what Answer, lasts time.Duration) {
	key := requestKey([]byte(host))
	slot := &d.answers[key%answerSlots]
	for i := uint64(1); i < requestWindow && slot.key.Load() != key; i++ {
		if other := &d.answers[(key+i)%answerSlots]; other.key.Load() == key || other.state.Load() < slot.state.Load() {
			slot = other
		}
	}
	if slot.key.Load() != key {
		slot.state.Store(0)
		slot.key.Store(key)
	}
	slot.state.Store(int64(Now()+Time(lasts))&^0xff | int64(what))
	if what != Awaited {
		d.Answered.Add(1)
	}
}

// requestKey is never zero. Clients choose hosts, and must not find one with another's key.
func requestKey(text []byte) uint64 {
	sum := sha256.Sum256(text)
	return binary.LittleEndian.Uint64(sum[:]) | 1<<63
}

// Requests is a set of names of up to 256 bytes, which any process adds to and one
// goroutine of the agent takes from.
type Requests struct {
	added atomic.Uint32
	next  uint32 // the slot at which Take goes on
	keys  [requestSlots]atomic.Uint64
	slots [requestSlots]request
}

type request struct {
	text [32]atomic.Uint64
	// torn is when Take first found that the text is not the key's.
	torn Time
}

func (r *Requests) add(name []byte, key uint64) {
	var text [256]byte
	if copy(text[:], name) < len(name) {
		return
	}
	for i := range uint64(requestWindow) {
		if r.keys[(key+i)%requestSlots].Load() == key {
			return
		}
	}
	for i := range uint64(requestWindow) {
		if index := (key + i) % requestSlots; r.keys[index].CompareAndSwap(0, key) {
			for word := range r.slots[index].text {
				r.slots[index].text[word].Store(binary.LittleEndian.Uint64(text[8*word:]))
			}
			r.Wake()
			return
		}
	}
}

// The operations of futex(2), on memory that processes share.
const futexWait, futexWake = 0, 1

// Wake ends the wait of a Take.
func (r *Requests) Wake() {
	r.added.Add(1)
	_, _, _ = unix.RawSyscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&r.added)), futexWake, 1)
}

// Take removes and returns up to limit names. With none there, it waits for one
// for up to patience, or until a Wake that follows the end of ctx.
func (r *Requests) Take(ctx context.Context, limit int, patience time.Duration) []string {
	added := r.added.Load()
	if names := r.take(limit); len(names) > 0 || ctx.Err() != nil {
		return names
	}
	timeout := unix.NsecToTimespec(int64(patience))
	_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&r.added)), futexWait, uintptr(added), uintptr(unsafe.Pointer(&timeout)), 0, 0)
	return r.take(limit)
}

func (r *Requests) take(limit int) (names []string) {
	for i := 0; i < requestSlots && len(names) < limit; i++ {
		r.next = (r.next + 1) % requestSlots
		key, slot := r.keys[r.next].Load(), &r.slots[r.next]
		if key == 0 {
			continue
		}
		text := make([]byte, 0, 256)
		for word := range slot.text {
			text = binary.LittleEndian.AppendUint64(text, slot.text[word].Load())
		}
		switch text = bytes.TrimRight(text, "\x00"); {
		case requestKey(text) == key:
			names = append(names, string(text))
		case slot.torn == 0:
			slot.torn = Now()
			continue
		case Now().Sub(slot.torn) < writeWithin:
			continue
		}
		slot.torn = 0
		r.keys[r.next].Store(0)
	}
	return names
}
