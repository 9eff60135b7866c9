package board

import (
	"encoding/binary"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// A worker keeps the last ErrorsPerTenant errors of each of the errorTenants
// tenants that had one most lately. One tenant's flood pushes out only its own.
const (
	ErrorsPerTenant = 16
	errorTenants    = 512
)

// MaxErrorSize is the size of one error's record.
const MaxErrorSize = 496

// Errors holds tenants' recent errors as records that the board does not read.
type Errors struct {
	// tenure counts the logs that have been opened. Only the latest may write, and
	// writing holds its tenure while it does.
	tenure, writing atomic.Uint64
	_               [48]byte
	// owners is apart from rings, so that a search touches few pages.
	owners [errorTenants]sharedName
	rings  [errorTenants]errorRing
}

type errorRing struct {
	written atomic.Uint64
	records [ErrorsPerTenant]errorRecord
}

type errorRecord struct {
	// stamp is zero while the record is being written, else its number in the ring.
	stamp  atomic.Uint64
	length atomic.Uint64
	words  [MaxErrorSize / 8]atomic.Uint64
}

// Under returns the records that were added under a name, in no order.
func (e *Errors) Under(want Name) [][]byte {
	for i := range e.owners {
		if e.owners[i].load() != want {
			continue
		}
		var found [][]byte
		for j := range e.rings[i].records {
			if record := e.rings[i].records[j].read(); record != nil {
				found = append(found, record)
			}
		}
		if e.owners[i].load() == want {
			return found
		}
	}
	return nil
}

func (r *errorRecord) read() []byte {
	stamp := r.stamp.Load()
	var data []byte
	for i := range r.words {
		data = binary.LittleEndian.AppendUint64(data, r.words[i].Load())
	}
	if length := min(r.length.Load(), MaxErrorSize); stamp != 0 && r.stamp.Load() == stamp {
		return data[:length]
	}
	return nil
}

// ErrorLog is a worker's own handle on its Errors.
type ErrorLog struct {
	errors *Errors
	tenure uint64
	mu     sync.Mutex
	rings  *simplelru.LRU[Name, int]
}

// NewLog carries on from an earlier worker, whose log keeps nothing more. Only the
// worker itself may call it.
func (e *Errors) NewLog() *ErrorLog {
	tenure := e.tenure.Add(1)
	// The earlier worker may be in the middle of a record, or have died there.
	for until := time.Now().Add(200 * time.Millisecond); e.writing.Load() != 0 && time.Now().Before(until); {
		time.Sleep(time.Millisecond)
	}
	e.writing.Store(0)
	rings, _ := simplelru.NewLRU[Name, int](errorTenants, nil) // fails only for a size below one
	for i := range e.owners {
		owner := e.owners[i].load()
		if owner == (Name{}) || rings.Contains(owner) {
			break
		}
		rings.Add(owner, i)
	}
	return &ErrorLog{errors: e, tenure: tenure, rings: rings}
}

// Add keeps a record of up to MaxErrorSize bytes.
func (l *ErrorLog) Add(tenant *Name, data []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.errors.writing.Store(l.tenure)
	defer l.errors.writing.CompareAndSwap(l.tenure, 0)
	if l.errors.tenure.Load() != l.tenure {
		return
	}
	ring := l.ring(tenant)
	number := ring.written.Add(1)
	ring.records[number%ErrorsPerTenant].write(data, number)
}

func (r *errorRecord) write(data []byte, stamp uint64) {
	r.stamp.Store(0)
	var padded [MaxErrorSize]byte
	length := copy(padded[:], data)
	for i := 0; 8*i < length; i++ {
		r.words[i].Store(binary.LittleEndian.Uint64(padded[8*i:]))
	}
	r.length.Store(uint64(length))
	r.stamp.Store(stamp)
}

func (l *ErrorLog) ring(tenant *Name) *errorRing {
	index, ok := l.rings.Get(*tenant)
	if ok {
		return &l.errors.rings[index]
	}
	if index = l.rings.Len(); index == errorTenants {
		_, index, _ = l.rings.RemoveOldest()
	}
	ring := &l.errors.rings[index]
	if ring.written.Load() > 0 {
		for i := range ring.records {
			ring.records[i].stamp.Store(0)
		}
	}
	l.errors.owners[index].store(tenant)
	l.rings.Add(*tenant, index)
	return ring
}
