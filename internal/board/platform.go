package board

import (
	"hash/crc32"
	"net/netip"
	"sync/atomic"
	"time"
)

// Platform says which versions of the platform's data workers use, and how they fare.
type Platform struct {
	// Epoch moves after the agent has changed a kind. Until it first has, the node's disk says what to use.
	Epoch atomic.Uint64
	// Mapped is the most bytes of data that a process has had mapped at once.
	Mapped atomic.Int64
	// Awaited is the Time until which a new node is not ready, for lack of data.
	Awaited atomic.Int64
	// Pardon is the Time of the commit of the last version that crashed workers. No tenant
	// is to blame for the crashes since.
	Pardon atomic.Int64
	// Rules has, by seat, one more than the file of the rules that it has compiled and uses, or zero.
	Rules [MaxWorkers + MaxCells]atomic.Uint64
	// Kinds are in the order of wire.DataKinds, with room for more.
	Kinds [8]DataKind
}

// DataKind is one kind of platform data. Its files go by their platform.File.
type DataKind struct {
	// The agent writes these. Version is Current's number, and Damaged says that Current is not to be read.
	Current, Previous, Version atomic.Uint64
	Damaged                    atomic.Bool
	// Mends moves when a file has been replaced by one of the same name.
	Mends atomic.Uint64
	// Trial names Current's probation, or is zero, and Began is the Time at which that began.
	Trial atomic.Uint64
	Began atomic.Int64

	// Sound stands for a file, as it was when a process last checked all of it.
	Sound atomic.Uint64
	// Unreadable is the last file that a worker could not read, and Unusable the last that
	// it read and could not compile.
	Unreadable, Unusable atomic.Uint64
	// users has the IDs of the processes that have opened Current on probation, negated while they do.
	users   [1024]atomic.Int32
	Tallies [1024]DataTally
}

// Opening records that this process is opening the version on probation, until done is called.
func (k *DataKind) Opening() (done func()) {
	user := &k.users[int(ownPID)%len(k.users)]
	user.Store(-ownPID)
	return func() { user.CompareAndSwap(-ownPID, ownPID) }
}

// UsedBy reports whether a process has had the version on probation, and whether it was still opening it.
func (k *DataKind) UsedBy(pid int) (used, opening bool) {
	user := int(k.users[pid%len(k.users)].Load())
	return user == pid || user == -pid, user == -pid
}

// Used reports whether any process has opened the version on probation.
func (k *DataKind) Used() bool {
	for i := range k.users {
		if k.users[i].Load() > 0 {
			return true
		}
	}
	return false
}

// BeginTrial forgets the evidence of the last probation, and keeps the baseline.
func (k *DataKind) BeginTrial(trial uint64) {
	k.Trial.Store(0)
	for i := range k.Tallies {
		k.users[i].Store(0)
		t := &k.Tallies[i]
		for _, count := range []*atomic.Uint64{&t.Judged, &t.Flagged, &t.Retried, &t.Harmed, &t.ShutOut, &t.Tested, &t.Victims} {
			count.Store(0)
		}
	}
	k.Unusable.Store(0)
	k.Began.Store(int64(Now()))
	k.Trial.Store(trial)
}

// Tally returns a tenant's. Tenants may share one, and then count as one.
func (k *DataKind) Tally(tenant string) *DataTally {
	return &k.Tallies[crc32.ChecksumIEEE([]byte(tenant))%uint32(len(k.Tallies))]
}

// DataTally is about one tenant's requests whose verdicts depended on a kind of data.
// A set of clients has each one's ClientBit.
type DataTally struct {
	// Seen is the Time of the last, to within a second.
	Seen atomic.Int64
	// clients has those since turned, and those of the period before.
	turned  atomic.Int64
	clients [2]atomic.Uint64

	// On probation, Judged counts them all, Flagged those that the firewall stopped or failed
	// at, Retried those of them that were judged again under the previous version, and Harmed
	// those that then passed, and ShutOut those of them whose clients could not have had even
	// the front page. Tested has the clients of Retried, and Victims those of Harmed.
	Judged, Flagged, Retried, Harmed, ShutOut, Tested, Victims atomic.Uint64
}

// clientPeriod is half of the time for which a client is remembered.
const clientPeriod = 5 * time.Minute

// ClientBit returns one bit of 64 for an IPv4 address or an IPv6 /64.
func ClientBit(client netip.Addr) uint64 {
	client = client.Unmap()
	bytes, hash := client.As16(), uint64(0)
	part := bytes[:8]
	if client.Is4() {
		part = bytes[12:]
	}
	for _, b := range part {
		hash = (hash ^ uint64(b) ^ hash>>32) * 0x9e3779b97f4a7c15
	}
	return 1 << (hash >> 58)
}

// See adds a request to the baseline. It seldom writes, so workers do not contend.
func (t *DataTally) See(now Time, client uint64) {
	if seen := Time(t.Seen.Load()); now.Sub(seen) > time.Second {
		t.Seen.Store(int64(now))
		if turned := t.turned.Load(); now.Sub(Time(turned)) > clientPeriod && t.turned.CompareAndSwap(turned, int64(now)) {
			t.clients[1].Store(t.clients[0].Swap(0))
		}
	}
	if t.clients[0].Load()&client == 0 {
		t.clients[0].Or(client)
	}
}

// Clients returns those that it has had lately.
func (t *DataTally) Clients() uint64 { return t.clients[0].Load() | t.clients[1].Load() }
