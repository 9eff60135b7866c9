// Package meter reads what the kernel knows of another process: its CPU time, its
// waits, its memory and its threads. It needs no privilege and no control group. A
// process that has used no CPU costs one system call, and what a kernel does not
// report stays zero.
package meter

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/node/liveness"
	"github.com/bulkhead/bulkhead/internal/proc"
)

const (
	// staleCPU is how much CPU time a process may use before its figures are read
	// again. Memory does not grow without it.
	staleCPU = 2 * time.Millisecond
	// descriptorsEach is what a Meter is taken to hold open, and descriptorsSpare what
	// all of them must leave to others. With fewer, they open each file for one read.
	descriptorsEach, descriptorsSpare = 32, 256
)

// Reading is a process's totals.
type Reading struct {
	// CPU is its time on a processor, and Waited its threads' time in the queue for one.
	CPU, Waited time.Duration
	// Resident is its own memory, in bytes.
	Resident int64
	// NewThreads says that it has threads which no earlier reading saw.
	NewThreads bool
}

// Meter reads one process, which must not have been reaped.
type Meter struct {
	pid     int
	keep    bool
	shared  func() int64
	statm   file
	threads []*thread
	last    Reading
	// These are the CPU times at which the memory was read, and up to which the threads explain it.
	measured, explained time.Duration
	buffer              [128]byte
}

type thread struct {
	id          int
	schedstat   file
	ran, waited time.Duration
	// active says that it had run when it was last read.
	active bool
}

// New returns the meter of one process among so many. shared returns how much of the
// files that it maps is not its own, at most.
func New(pid, among int, shared func() int64) *Meter {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // zero keeps nothing open
	return &Meter{
		pid: pid, shared: shared, keep: limit.Cur >= uint64(among*descriptorsEach+descriptorsSpare),
		statm: file{path: fmt.Sprintf("/proc/%d/statm", pid), fd: -1},
	}
}

// Close releases its descriptors.
func (m *Meter) Close() {
	m.statm.close()
	for _, t := range m.threads {
		t.schedstat.close()
	}
}

func (m *Meter) cpu() time.Duration { return max(proc.CPU(m.pid), m.last.CPU) }

// Read returns the totals. Unless the process is known to have worked, they may be
// behind by what it can do in staleCPU.
func (m *Meter) Read(worked bool) Reading {
	m.last.CPU, m.last.NewThreads = m.cpu(), false
	stale := m.last.CPU-m.measured > staleCPU || m.last.Resident == 0
	if stale {
		m.measured = m.last.CPU
		m.readMemory()
	}
	if stale || worked {
		// Most threads sleep for good, and are read only when the others do not explain the time.
		if m.readWaits(false); m.threads == nil || m.last.CPU-m.explained > staleCPU/2 {
			m.findThreads()
			m.readWaits(true)
			m.explained = m.last.CPU
		}
	}
	return m.last
}

func (m *Meter) readMemory() {
	var pages [3]int64 // mapped, resident, and resident from files
	if m.numbers(&m.statm, pages[:]) {
		size := int64(os.Getpagesize())
		m.last.Resident = (pages[1]-pages[2])*size + max(pages[2]*size-m.shared(), 0)
	}
}

func (m *Meter) readWaits(all bool) {
	for _, t := range m.threads {
		var times [2]int64
		if (all || t.active) && m.numbers(&t.schedstat, times[:]) {
			ran, waited := time.Duration(times[0]), time.Duration(times[1])
			m.explained += ran - t.ran
			m.last.Waited += max(waited-t.waited, 0)
			t.active, t.ran, t.waited = ran != t.ran, ran, waited
		}
	}
}

func (m *Meter) findThreads() {
	ids := proc.ThreadIDs(m.pid)
	if len(ids) == 0 {
		return
	}
	m.threads = slices.DeleteFunc(m.threads, func(t *thread) bool {
		gone := !slices.Contains(ids, t.id)
		if gone {
			t.schedstat.close()
		}
		return gone
	})
	for _, id := range ids {
		if !slices.ContainsFunc(m.threads, func(t *thread) bool { return t.id == id }) {
			m.threads = append(m.threads, &thread{id: id, schedstat: file{path: fmt.Sprintf("/proc/%d/task/%d/schedstat", m.pid, id), fd: -1}})
			m.last.NewThreads = true
		}
	}
}

// Threads returns the process's CPU time and the state of each thread, or no thread
// if any could not be read. It is too costly for a process that is well.
func (m *Meter) Threads() (time.Duration, []liveness.Thread) {
	var threads []liveness.Thread
	for _, id := range proc.ThreadIDs(m.pid) {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/status", m.pid, id))
		if err != nil {
			return 0, nil
		}
		t := liveness.Thread{ID: id}
		switch string(field(status, "\nState:")) {
		case "R":
			t.State = liveness.Runnable
		case "T", "t":
			t.State = liveness.Stopped
		case "D":
			t.State = liveness.InKernel
		case "Z", "X":
			return 0, nil // it is ending by itself
		}
		t.Sleeps, _ = strconv.ParseUint(string(field(status, "\nvoluntary_ctxt_switches:")), 10, 64)
		threads = append(threads, t)
	}
	return m.cpu(), threads
}

// field returns the word that follows a label.
func field(text []byte, label string) []byte {
	_, rest, _ := bytes.Cut(text, []byte(label))
	for word := range bytes.FieldsSeq(rest) {
		return word
	}
	return nil
}

// FileBytes returns how much of an open file has been written.
func FileBytes(fd int) int64 {
	var info unix.Stat_t
	_ = unix.Fstat(fd, &info) // zero for none
	return info.Blocks * 512
}

// file is one of /proc. fd is -1 while it is closed.
type file struct {
	path string
	fd   int
}

func (f *file) close() {
	if f.fd >= 0 {
		_ = unix.Close(f.fd)
		f.fd = -1
	}
}

// numbers reads the numbers that a file begins with.
func (m *Meter) numbers(f *file, into []int64) bool {
	if f.fd < 0 {
		f.fd, _ = unix.Open(f.path, unix.O_RDONLY|unix.O_CLOEXEC, 0) // the read then fails
	}
	n, _ := unix.Pread(f.fd, m.buffer[:], 0)
	if !m.keep {
		f.close()
	}
	for word := range bytes.FieldsSeq(m.buffer[:max(n, 0)]) {
		if into[0], _ = strconv.ParseInt(string(word), 10, 64); len(into) == 1 {
			return true
		}
		into = into[1:]
	}
	return false
}
