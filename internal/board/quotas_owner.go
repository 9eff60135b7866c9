package board

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A process's identity is its PID, under the low bits of its start time, which
// tell it from a later process with that PID. Those are zero without /proc.
const (
	pidBits   = 22
	startBits = 64 - tagBits - pidBits
)

var ownIdentity = sync.OnceValue(func() uint64 {
	identity, _ := identify(int(ownPID))
	return identity
})

// identify returns a process's identity, and whether it runs.
func identify(pid int) (identity uint64, runs bool) {
	const stateField, startField = 0, 19
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= startField {
		return uint64(pid), !errors.Is(unix.Kill(pid, 0), unix.ESRCH)
	}
	start, _ := strconv.ParseUint(string(fields[startField]), 10, 64)
	return start%(1<<startBits)<<pidBits | uint64(pid), string(fields[stateField]) != "Z"
}

// trustedFor is how long a process that was seen to run is not looked for again.
const trustedFor = 10 * time.Millisecond

// living has the identities that have been seen to run since a time.
var living = struct {
	sync.Mutex
	since Time
	seen  map[uint64]bool
}{seen: map[uint64]bool{}}

func lives(identity uint64, now Time) bool {
	if identity == ownIdentity() {
		return true
	}
	living.Lock()
	defer living.Unlock()
	if now.Sub(living.since) > trustedFor {
		living.since = now
		clear(living.seen)
	}
	if !living.seen[identity] {
		found, runs := identify(int(identity % (1 << pidBits)))
		living.seen[identity] = runs && (found == identity || found>>pidBits == 0 || identity>>pidBits == 0)
	}
	return living.seen[identity]
}
