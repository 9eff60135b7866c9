// Package roster knows which processes are using a data folder.
//
// Each holds a lock on one byte of the folder's lock file. The kernel drops a lock
// with its process and names the holder to whoever asks, so the roster is never
// stale, never mistakes a reused process ID, and needs no free disk.
package roster

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// span is the number of bytes in one roll: one for each process ID.
const span = 1 << 32

// open returns a descriptor that is never closed, since closing any descriptor of
// the file would drop all of this process's locks.
func open(data string) (int, error) {
	path := filepath.Join(data, "lock")
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return -1, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return fd, nil
}

func lock(fd int, offset int64) error {
	return unix.FcntlFlock(uintptr(fd), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK, Start: offset, Len: 1})
}

// Sign puts this process on a roll, numbered from 1, for the rest of its life.
func Sign(data string, roll int) error {
	fd, err := open(data)
	if err != nil {
		return err
	}
	return os.NewSyscallError("fcntl", lock(fd, int64(roll)*span+int64(os.Getpid())))
}

// Roster is a supervisor's view of a data folder.
type Roster struct{ fd int }

// Open returns the roster of a folder that exists.
func Open(data string) (*Roster, error) {
	fd, err := open(data)
	return &Roster{fd: fd}, err
}

// FD returns the descriptor, which must stay open across an exec for the lock to hold.
func (r *Roster) FD() int { return r.fd }

// Resume returns the roster that this process had before an exec.
func Resume(fd int) *Roster { return &Roster{fd: fd} }

// InUseError means that the folder has a supervisor already.
type InUseError struct{ PID int }

func (e *InUseError) Error() string { return fmt.Sprintf("in use by process %d", e.PID) }

// Lead makes this process the folder's one supervisor, for the rest of its life.
func (r *Roster) Lead() error {
	err := lock(r.fd, 0)
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		held, _ := r.find(0, 1)
		return &InUseError{PID: int(held.Pid)}
	}
	return os.NewSyscallError("fcntl", err)
}

// find returns any one lock of another process's between two offsets.
func (r *Roster) find(from, to int64) (unix.Flock_t, bool) {
	held := unix.Flock_t{Type: unix.F_WRLCK, Start: from, Len: to - from}
	found := from < to && unix.FcntlFlock(uintptr(r.fd), unix.F_GETLK, &held) == nil && held.Type != unix.F_UNLCK
	return held, found
}

// Members returns the processes on a roll, but for those in another PID namespace.
func (r *Roster) Members(roll int) []int {
	return r.collect(nil, int64(roll)*span, int64(roll+1)*span)
}

func (r *Roster) collect(pids []int, from, to int64) []int {
	held, found := r.find(from, to)
	if !found {
		return pids
	}
	if pids = r.collect(pids, from, held.Start); held.Pid > 0 {
		pids = append(pids, int(held.Pid))
	}
	return r.collect(pids, held.Start+1, to)
}
