package board

import (
	"hash/crc32"
	"sync/atomic"
)

// Overflow holds the node's latest errors, whoever's they are, so that one can still be found
// after its tenant's own ring has turned. It promises no tenant anything.
//
// Every worker writes it, and one that stalls may write over another's record. So a record's
// stamp is a checksum, which covers its tenant.
type Overflow struct {
	written atomic.Uint64
	owners  [overflowErrors]sharedName
	seats   [overflowErrors]atomic.Uint32
	records [overflowErrors]errorRecord
}

const overflowErrors = 1024

func overflowStamp(tenant string, data []byte) uint64 {
	return uint64(crc32.ChecksumIEEE([]byte(tenant)))<<32 | uint64(crc32.ChecksumIEEE(data)) | 1
}

// Add keeps a record of up to MaxErrorSize bytes, in place of the oldest.
func (o *Overflow) Add(tenant *Name, seat int, data []byte) {
	i := (o.written.Add(1) - 1) % overflowErrors
	o.records[i].stamp.Store(0)
	o.owners[i].store(tenant)
	o.seats[i].Store(uint32(seat))
	o.records[i].write(data, overflowStamp(tenant.String(), data))
}

// Of calls found with each of a tenant's records, in no order.
func (o *Overflow) Of(tenant string, found func(seat int, data []byte)) {
	want := NewName(tenant)
	for i := range min(o.written.Load(), overflowErrors) {
		if o.owners[i].load() != want {
			continue
		}
		seat, data := o.seats[i].Load(), o.records[i].read()
		if o.records[i].stamp.Load() == overflowStamp(tenant, data) {
			found(int(seat), data)
		}
	}
}
