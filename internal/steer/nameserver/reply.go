package nameserver

import (
	"encoding/binary"
	"net/netip"

	"github.com/bulkhead/bulkhead/internal/steer/policy"
)

// rcode is the outcome of a query.
type rcode uint8

const (
	noError        rcode = 0
	formatError    rcode = 1
	serverFailure  rcode = 2
	notImplemented rcode = 4
	refused        rcode = 5
	badVersion     rcode = 16
)

// section is where in the header a section's records are counted.
type section int

const (
	answers     section = 6
	authorities section = 8
	additionals section = 10
)

const (
	// maxUDPReply holds whatever size a query offers.
	maxUDPReply = 512
	// maxGain is the most by which a reply over UDP outgrows its query, which may be forged.
	// It is what a full answer of IPv4 addresses needs.
	maxGain     = policy.MaxAddresses * (2 + recordFields + 4)
	maxTCPReply = 16 << 10
	// offeredSize is the largest query that EDNS invites.
	offeredSize = 1232
)

// reply builds the response to a query. Records are added in the order of their sections.
type reply struct {
	packet []byte
	// questionEnd is where records begin, and limit where they must end.
	questionEnd, limit int
	// scope is that of the client subnet.
	scope uint8
}

// begin writes the header and the question, as it was asked, over buffer.
func (r *reply) begin(buffer []byte, q *query, limit int) {
	packet := binary.BigEndian.AppendUint16(buffer[:0], q.id)
	packet = binary.BigEndian.AppendUint16(packet, flagResponse|q.flags&(opcodeBits|flagWantRecursion|flagNoChecking))
	packet = append(packet, 0, byte(min(len(q.question), 1)), 0, 0, 0, 0, 0, 0)
	packet = append(packet, q.question...)
	if q.edns {
		limit -= 1 + recordFields
	}
	if q.subnet != nil {
		limit -= 4 + len(q.subnet)
	}
	*r = reply{packet: packet, questionEnd: len(packet), limit: limit}
}

// add sets a flag, or adds to a count.
func (r *reply) add(at int, n uint16) {
	binary.BigEndian.PutUint16(r.packet[at:], uint16At(r.packet, at)+n)
}

func (r *reply) flag(bit uint16) { r.add(2, bit) }

func (r *reply) hasRecords() bool { return len(r.packet) > r.questionEnd }

// open begins a record whose owner is the name at an offset. It reports whether there
// is room for that and for size bytes of data, which the caller then appends.
func (r *reply) open(in section, owner int, kind uint16, ttl uint32, size int) bool {
	if len(r.packet)+2+recordFields+size > r.limit {
		return false
	}
	r.add(int(in), 1)
	packet := appendPointer(r.packet, owner)
	packet = binary.BigEndian.AppendUint32(packet, uint32(kind)<<16|classInternet)
	packet = binary.BigEndian.AppendUint32(packet, ttl)
	r.packet = binary.BigEndian.AppendUint16(packet, uint16(size))
	return true
}

func appendPointer(packet []byte, to int) []byte {
	return binary.BigEndian.AppendUint16(packet, pointerBits|uint16(to))
}

// address adds an A or AAAA record if there is room, since part of a list serves as well as the whole.
func (r *reply) address(in section, owner int, ttl uint32, address netip.Addr) {
	kind, size, bytes := uint16(typeAAAA), address.BitLen()/8, address.As16()
	if address.Is4() {
		kind = typeA
	}
	if r.open(in, owner, kind, ttl, size) {
		r.packet = append(r.packet, bytes[16-size:]...)
	}
}

// truncate drops the records, and tells the client to ask over TCP.
func (r *reply) truncate() {
	r.packet, r.scope = r.packet[:r.questionEnd], 0
	clear(r.packet[answers:headerSize])
	r.flag(flagTruncated)
}

// end returns the packet. Without records, it is no larger than the query.
func (r *reply) end(q *query, code rcode) []byte {
	r.flag(uint16(code & 0xf))
	if !q.edns {
		return r.packet
	}
	r.add(int(additionals), 1)
	r.packet = append(r.packet, 0, 0, typeOPT, offeredSize>>8, offeredSize&0xff, byte(code>>4), 0)
	packet := binary.BigEndian.AppendUint16(r.packet, q.ednsFlags&flagDNSSEC)
	if q.subnet == nil || q.faulty {
		return append(packet, 0, 0)
	}
	size := byte(len(q.subnet))
	packet = append(packet, 0, 4+size, 0, optionSubnet, 0, size)
	packet = append(packet, q.subnet...)
	packet[len(packet)-len(q.subnet)+3] = r.scope
	return packet
}
