// Package board is the memory that a node's processes share.
//
// They share only atomics and leases that expire, never a lock, so a process that
// freezes or dies at any instruction stalls no other. The board lives in an
// anonymous file that the supervisor passes to its children: it never reaches a
// disk, and pages that nobody has touched cost nothing.
package board

import (
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Limits of a node.
const (
	MaxWorkers = 1024
	MaxCells   = 16
	Ingresses  = 2
)

// Board is one process's view of the shared memory. It stays mapped for the life
// of the process.
type Board struct {
	*shared
	// Seats has the shared workers and then MaxCells cells, most of them empty. A
	// seat's index is its place here. Workers and Cells are its two parts.
	Seats, Workers, Cells []*Worker
}

// Create returns a new board, and the file by which other processes open it.
func Create(workers int) (*Board, *os.File, error) {
	if workers < 1 || workers > MaxWorkers {
		return nil, nil, fmt.Errorf("a node has 1 to %d workers", MaxWorkers)
	}
	fd, err := unix.MemfdCreate("bulkhead-board", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "board")
	start := [2]uint64{format, uint64(workers)}
	_, err = file.Write(unsafe.Slice((*byte)(unsafe.Pointer(&start)), unsafe.Sizeof(start)))
	if err = errors.Join(err, file.Truncate(int64(size(workers)))); err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	b, err := Open(file)
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	b.Tickets.Rotate()
	b.Tickets.Rotate()
	return b, file, nil
}

// Open maps the board in file.
func Open(file *os.File) (*Board, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() < int64(size(1)) {
		return nil, errors.New("the board is too short")
	}
	memory, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	s := (*shared)(unsafe.Pointer(&memory[0]))
	if s.format != format || s.workers > MaxWorkers || size(int(s.workers)) != len(memory) {
		return nil, errors.Join(errors.New("the board has a format that this release does not read"), unix.Munmap(memory))
	}
	var seats []*Worker
	for i := range int(s.workers) {
		seats = append(seats, (*Worker)(unsafe.Pointer(&memory[size(i)])))
	}
	for i := range s.cells {
		seats = append(seats, &s.cells[i].Worker)
	}
	return &Board{shared: s, Seats: seats, Workers: seats[:s.workers:s.workers], Cells: seats[s.workers:]}, nil
}

// Generation returns the counter that moves after a tenant's image has changed.
// Tenants may share one, which costs the others a needless look at the store.
func (b *Board) Generation(tenant string) *atomic.Uint32 {
	return &b.generations[crc32.ChecksumIEEE([]byte(tenant))%uint32(len(b.generations))]
}

// TenantChanged tells workers to read a tenant's image again.
func (b *Board) TenantChanged(tenant string) { b.Generation(tenant).Add(1) }

// HostsChanged tells ingress and workers to look up hosts again.
func (b *Board) HostsChanged() { b.Hosts.Add(1) }

// Ready reports whether a load balancer should send connections to the node.
func (b *Board) Ready() bool {
	if !b.Filled.Load() || b.Draining.Load() || Now() < Time(b.Platform.Awaited.Load()) {
		return false
	}
	for i := range b.Workers {
		if b.Workers[i].State() == Running {
			return true
		}
	}
	return false
}

// Time is a reading of the monotonic clock that all processes share.
type Time int64

var (
	epoch      = time.Now()
	epochReads = func() Time {
		var now unix.Timespec
		_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // Linux always has this clock
		return Time(now.Nano())
	}()
)

// At converts a time that came from time.Now.
func At(t time.Time) Time { return epochReads + Time(t.Sub(epoch)) }

// Now returns the present.
func Now() Time { return epochReads + Time(time.Since(epoch)) }

// Sub returns the time from earlier to t.
func (t Time) Sub(earlier Time) time.Duration { return time.Duration(t - earlier) }

// TicketSecrets are what TLS session ticket keys are derived from. The supervisor
// rotates them, and one that is three rotations old is gone.
type TicketSecrets struct {
	epoch   atomic.Uint32
	secrets [3][32]byte
}

// Rotate makes a new secret current. One process calls it, minutes apart at least.
func (t *TicketSecrets) Rotate() {
	next := t.epoch.Load() + 1
	_, _ = rand.Read(t.secrets[next%3][:]) // never fails
	t.epoch.Store(next)
}

// Epoch counts rotations.
func (t *TicketSecrets) Epoch() uint32 { return t.epoch.Load() }

// Secrets returns the current and the previous secret of a recent epoch.
func (t *TicketSecrets) Secrets(epoch uint32) [2][32]byte {
	return [2][32]byte{t.secrets[epoch%3], t.secrets[(epoch+2)%3]}
}
