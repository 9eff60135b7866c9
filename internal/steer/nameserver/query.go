package nameserver

import (
	"encoding/binary"
	"net/netip"
)

const (
	headerSize = 12
	// recordFields is the size of a record's type, class, TTL and length.
	recordFields = 10
	maxName      = 255
	maxLabel     = 63
	pointerBits  = 0xc000

	flagResponse      = 1 << 15
	opcodeBits        = 0xf << 11
	flagAuthoritative = 1 << 10
	flagTruncated     = 1 << 9
	flagWantRecursion = 1 << 8
	flagNoChecking    = 1 << 4
	// flagDNSSEC is among the flags of EDNS.
	flagDNSSEC = 1 << 15

	classInternet = 1

	typeA     = 1
	typeNS    = 2
	typeSOA   = 6
	typeHINFO = 13
	typeTXT   = 16
	typeAAAA  = 28
	typeOPT   = 41
	typeIXFR  = 251
	typeAXFR  = 252
	typeANY   = 255

	optionSubnet = 8
	// subnetFields is the size of a client subnet's family and two lengths.
	subnetFields = 4
)

func uint16At(b []byte, at int) uint16 { return binary.BigEndian.Uint16(b[at:]) }

// query is a message that has been read. Its slices are parts of the packet.
type query struct {
	id, flags uint16
	// question is the whole section. Only a message with another opcode may lack it.
	question    []byte
	kind, class uint16

	edns      bool
	version   uint8
	ednsFlags uint16
	// subnet is the data of the client subnet option, or nil.
	subnet []byte
	// faulty says that the message can be read, but breaks a rule of EDNS.
	faulty bool
}

// read reports whether a packet is a request, with nothing missing and nothing left over.
func (q *query) read(packet []byte) bool {
	if len(packet) < headerSize {
		return false
	}
	*q = query{id: uint16At(packet, 0), flags: uint16At(packet, 2)}
	questions, at := uint16At(packet, 4), headerSize
	if q.flags&flagResponse != 0 || questions > 1 || questions == 0 && q.flags&opcodeBits == 0 {
		return false
	}
	if questions == 1 {
		end := skipName(packet, at, false)
		if at = end + 4; end < 0 || at > len(packet) {
			return false
		}
		q.question, q.kind, q.class = packet[headerSize:at], uint16At(packet, end), uint16At(packet, end+2)
	}
	earlier := int(uint16At(packet, 6)) + int(uint16At(packet, 8))
	for i := range earlier + int(uint16At(packet, 10)) {
		if at = q.readRecord(packet, at, i >= earlier); at < 0 {
			return false
		}
	}
	return at == len(packet)
}

// skipName returns where a name ends, or -1. It follows no pointer.
func skipName(packet []byte, start int, mayPoint bool) int {
	for at := start; at < len(packet) && at-start < maxName; at += 1 + int(packet[at]) {
		switch size := packet[at]; {
		case size == 0:
			return at + 1
		case size >= pointerBits>>8 && mayPoint:
			return at + 2
		case size > maxLabel:
			return -1
		}
	}
	return -1
}

// readRecord returns where a record ends, or -1. It takes notice only of EDNS.
func (q *query) readRecord(packet []byte, start int, additional bool) int {
	at := skipName(packet, start, true)
	if at < 0 || at+recordFields > len(packet) {
		return -1
	}
	end := at + recordFields + int(uint16At(packet, at+8))
	if end > len(packet) {
		return -1
	}
	if uint16At(packet, at) != typeOPT {
		return end
	}
	q.faulty = q.faulty || q.edns || !additional || packet[start] != 0
	q.edns, q.version, q.ednsFlags = true, packet[at+5], uint16At(packet, at+6)
	// Only version 0 is known to have options.
	if q.version == 0 && !q.readOptions(packet[at+recordFields:end]) {
		return -1
	}
	return end
}

func (q *query) readOptions(options []byte) bool {
	for len(options) >= 4 {
		end := 4 + int(uint16At(options, 2))
		if end > len(options) {
			return false
		}
		if uint16At(options, 0) == optionSubnet {
			q.faulty = q.faulty || q.subnet != nil || !validSubnet(options[4:end])
			q.subnet = options[4:end]
		}
		options = options[end:]
	}
	return len(options) == 0
}

// validSubnet holds a client subnet to section 6 of RFC 7871. Family 0, with no address,
// is how some clients ask that theirs be left out.
func validSubnet(data []byte) bool {
	if len(data) < subnetFields {
		return false
	}
	family, bits, scope, address := uint16At(data, 0), int(data[2]), data[3], data[subnetFields:]
	if family > 2 || bits > [...]int{0, 32, 128}[family] || scope != 0 || len(address) != (bits+7)/8 {
		return false
	}
	return bits%8 == 0 || address[len(address)-1]<<(bits%8) == 0
}

// client returns the address of a valid client subnet, if the query has one that tells anything.
func (q *query) client() (netip.Addr, bool) {
	if len(q.subnet) <= subnetFields {
		return netip.Addr{}, false
	}
	var address [16]byte
	copy(address[:], q.subnet[subnetFields:])
	if uint16At(q.subnet, 0) == 1 {
		return netip.AddrFrom4([4]byte(address[:])), true
	}
	return netip.AddrFrom16(address), true
}

// name appends the question's name to an empty buffer, in lower case and with no final dot.
// Each byte of it lies one place before its place in the question.
func (q *query) name(text []byte) []byte {
	for labels := q.question; labels[0] != 0; labels = labels[1+labels[0]:] {
		if len(text) > 0 {
			text = append(text, '.')
		}
		for _, c := range labels[1 : 1+labels[0]] {
			if 'A' <= c && c <= 'Z' {
				c += 'a' - 'A'
			} else if c == '.' {
				c = '?' // within a label it separates nothing
			}
			text = append(text, c)
		}
	}
	return text
}
