package share

import "golang.org/x/sys/unix"

// Means are what a worker has for all its tenants together.
type Means struct {
	Descriptors int64
	// Memory is in bytes, as work is charged.
	Memory int64
}

const (
	// ownDescriptors are kept for the process itself: its channels, logs and store.
	ownDescriptors       = 32
	minMemory, maxMemory = 256 << 20, 4 << 30
)

// MeansOf returns the means of this process, as one of several workers. Together they
// have half of the machine's memory.
func MeansOf(workers int) Means {
	limit := unix.Rlimit{Cur: 1024}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // a failure leaves the usual limit
	descriptors := int64(min(limit.Cur, 1<<30))
	var machine unix.Sysinfo_t
	_ = unix.Sysinfo(&machine) // a failure leaves the least
	memory := int64(machine.Totalram) * int64(machine.Unit) / 2 / int64(workers)
	return Means{Descriptors: descriptors - min(ownDescriptors, descriptors/3), Memory: min(max(memory, minMemory), maxMemory)}
}
