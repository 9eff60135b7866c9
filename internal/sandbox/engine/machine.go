package engine

import (
	"math/rand/v2"
	"time"

	"modernc.org/libc"
	qjs "modernc.org/libquickjs"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

const (
	// maxCompiled is for a script's bytecode. heapSize has room for it, once loaded, and a run.
	maxCompiled = 4 << 20
	heapSize    = sandbox.MaxMemory + 2*maxCompiled
	// maxDepth counts frames of the C stack. A call takes one, or several through a built-in.
	// Stacks grow slowly, and endless recursion should reach it well within the default timeout.
	maxDepth = 1500
	// deepDepth is a depth whose stacks are worth giving back.
	deepDepth = 200
	// collectAfter is how much a run may allocate before QuickJS first looks for cycles. A
	// collection heeds no deadline, and this is more objects than the default timeout can make.
	collectAfter = sandbox.MaxMemory / 2
)

// machine is a QuickJS runtime whose whole state lies in one heap.
//
// Since the heap is restored after any use, it may be left in any state. So nothing is
// freed unless a script can repeat it, and a limit is enforced by a panic with a halt,
// which no script can catch and which spares QuickJS its paths for failed allocations.
type machine struct {
	heap heap
	// origin is the address of the heap's memory.
	origin           uintptr
	tls              *libc.TLS
	runtime, context uintptr
	// out is the address of a few words, for results that C returns through pointers.
	out       uintptr
	watch     watch
	callbacks []any
	// interrupted says that QuickJS has been told to stop, and deep that deepDepth was passed.
	interrupted, deep bool
}

// halt ends a use of the machine from any depth.
type halt struct{ failure *sandbox.Failure }

func newMachine() (*machine, error) {
	memory, err := reserve(heapSize)
	if err != nil {
		return nil, err
	}
	m := &machine{heap: newHeap(memory), origin: addressOf(memory), tls: libc.NewTLS(), watch: startWatch(time.Hour)}
	m.useUTC()
	m.out = m.allocate(32)
	*pointee[qjs.TJSMallocFunctions](m.out) = qjs.TJSMallocFunctions{
		Fjs_malloc: callback(m, m.malloc), Fjs_free: callback(m, m.mfree),
		Fjs_realloc: callback(m, m.realloc), Fjs_malloc_usable_size: callback(m, m.usableSize),
	}
	m.runtime = qjs.XJS_NewRuntime2(m.tls, m.out, 0)
	m.context = qjs.XJS_NewContext(m.tls, m.runtime)
	qjs.XJS_SetInterruptHandler(m.tls, m.runtime, callback(m, m.poll), 0)
	m.limitDepth(maxDepth)
	return m, nil
}

func (m *machine) close() {
	m.tls.Close()
	unreserve(m.heap.memory)
}

func (m *machine) state() *qjs.TJSContext { return pointee[qjs.TJSContext](m.context) }

func (m *machine) limitDepth(depth int) {
	qjs.XJS_SetMaxStackSize(m.tls, m.runtime, qjs.Tsize_t(depth))
}

// snapshot returns the machine's state, for restore.
func (m *machine) snapshot() *snapshot {
	qjs.XJS_SetGCThreshold(m.tls, m.runtime, qjs.Tsize_t(m.heap.held+collectAfter))
	return m.heap.snapshot()
}

func (m *machine) restore(s *snapshot) {
	m.heap.restore(s, sandbox.MaxMemory)
	m.state().Frandom_state = rand.Uint64() | 1
	m.state().Finterrupt_counter = 1
	m.interrupted = false
}

// dropStack frees the C stack, which never shrinks by itself.
func (m *machine) dropStack() {
	m.tls.Close()
	m.tls, m.deep = libc.NewTLS(), false
}

// poll is called between QuickJS's steps. The first answer that time is up makes it throw
// an error that says where it was. Some built-ins swallow that, and get no second chance.
func (m *machine) poll(tls *libc.TLS, _, _ uintptr) int32 {
	m.deep = m.deep || tls.StackSlots() > deepDepth
	late := m.watch.look()
	m.state().Finterrupt_counter = m.watch.stride
	switch {
	case !late:
		return 0
	case m.interrupted:
		panic(halt{timedOut(m.watch.limit)})
	}
	m.interrupted = true
	m.stopFreeing()
	return 1
}

// stopFreeing keeps an error's way out from freeing all that the script has made, which can
// take longer than the caller waits. In this phase QuickJS only lists what it should free.
func (m *machine) stopFreeing() {
	*collectorPhase(m.runtime) = qjs.EJS_GC_PHASE_DECREF
	qjs.XJS_SetGCThreshold(m.tls, m.runtime, heapSize)
}

// checkTime is for work between which QuickJS may not poll.
func (m *machine) checkTime() {
	if !m.interrupted && m.watch.look() {
		panic(halt{timedOut(m.watch.limit)})
	}
}

// allocate returns the address of n bytes in the heap.
func (m *machine) allocate(n int) uintptr { return m.granted(m.heap.allocate(uint64(n))) }

func (m *machine) release(address uintptr) { m.heap.free(m.offset(address)) }

// place returns the address of a copy of text, with a zero after it.
func (m *machine) place(text string) uintptr {
	address := m.allocate(len(text) + 1)
	room := array[byte](address, len(text)+1)
	room[copy(room, text)] = 0
	return address
}

func (m *machine) offset(address uintptr) uint32 { return uint32(address - m.origin) }

func (m *machine) granted(offset uint32) uintptr {
	if offset == 0 {
		panic(halt{outOfMemory()})
	}
	return m.origin + uintptr(offset)
}

// account tells QuickJS how much it holds, by which it times its collections.
func (m *machine) account(state uintptr) {
	pointee[qjs.TJSMallocState](state).Fmalloc_size = qjs.Tsize_t(m.heap.held)
}

func (m *machine) malloc(tls *libc.TLS, state uintptr, n qjs.Tsize_t) uintptr {
	return m.realloc(tls, state, 0, n)
}

func (m *machine) realloc(_ *libc.TLS, state, address uintptr, n qjs.Tsize_t) uintptr {
	m.checkTime()
	defer m.account(state)
	if address == 0 {
		return m.granted(m.heap.allocate(n))
	}
	return m.granted(m.heap.resize(m.offset(address), n))
}

func (m *machine) mfree(_ *libc.TLS, state, address uintptr) {
	m.release(address)
	m.account(state)
}

func (m *machine) usableSize(_ *libc.TLS, address uintptr) qjs.Tsize_t {
	return qjs.Tsize_t(m.heap.room(m.offset(address)))
}
