package depot

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/edge/meter"
)

// An item's file is a header, the key, the meta and the body. Each whole block of the body
// is followed by its checksum. That of the rest is in the header or, while the body grows,
// on the board. Checksums depend on the body's serial and the block's number, so a block
// passes only in its own place.
const (
	magic      = 0x31646862
	headerSize = 64
	blockSize  = 16 << 10
	sumSize    = 4
	// runBlocks is how many are read or written at once.
	runBlocks = 8
	runSize   = runBlocks * blockSize
)

type buffer [runBlocks * (blockSize + sumSize)]byte

var (
	buffers    = sync.Pool{New: meter.Buffer[buffer]}
	castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })
	order      = binary.LittleEndian
)

// loan is a buffer that is not borrowed until it is needed, so not while its user waits for the disk.
type loan struct{ borrowed *buffer }

func (l *loan) buffer() *buffer {
	if l.borrowed == nil {
		l.borrowed = buffers.Get().(*buffer)
	}
	return l.borrowed
}

func (l *loan) end() {
	if l.borrowed != nil {
		buffers.Put(l.borrowed)
		l.borrowed = nil
	}
}

func checksum(sum uint32, data []byte) uint32 { return crc32.Update(sum, castagnoli(), data) }

type header struct {
	keySize, metaSize int
	textSum           uint32
	// serial names the body, and stamp the meta with it.
	serial, stamp uint64
	// made is in Unix seconds, and token is the fill's.
	made  int64
	token uint32
	// Until the header is sealed, size is what was declared.
	extent
	sealed bool
}

// extent is a body's size, and the checksum of what follows its last whole block.
type extent struct {
	size int64
	sum  uint32
}

func (h *header) start() int64 { return int64(headerSize + h.keySize + h.metaSize) }

func (h *header) append(out []byte) []byte {
	var sealed uint32
	if h.sealed {
		sealed = 1
	}
	for _, n := range [...]uint64{h.serial, h.stamp, uint64(h.made), uint64(h.size)} {
		out = order.AppendUint64(out, n)
	}
	for _, n := range [...]uint32{magic, uint32(h.keySize), uint32(h.metaSize), h.textSum, h.token, h.sum, sealed} {
		out = order.AppendUint32(out, n)
	}
	return order.AppendUint32(out, checksum(0, out[len(out)-headerSize+sumSize:]))
}

func parseHeader(in []byte) (h header, ok bool) {
	if len(in) < headerSize {
		return h, false
	}
	long := func(i int) uint64 { return order.Uint64(in[8*i:]) }
	short := func(i int) uint32 { return order.Uint32(in[32+4*i:]) }
	h = header{
		serial: long(0), stamp: long(1), made: int64(long(2)), extent: extent{int64(long(3)), short(5)},
		keySize: int(short(1)), metaSize: int(short(2)), textSum: short(3), token: short(4), sealed: short(6) == 1,
	}
	return h, short(0) == magic && short(7) == checksum(0, in[:headerSize-sumSize]) &&
		short(1) <= MaxKey && short(2) <= MaxMeta && (h.size >= 0 || !h.sealed)
}

func readHeader(fd int) (header, bool) {
	var in [headerSize]byte
	n, _ := unix.Pread(fd, in[:], 0) // an error leaves it short
	return parseHeader(in[:max(n, 0)])
}

// readText returns a file's header and meta, if it is sound and is key's.
func readText(fd int, key []byte) (h header, meta []byte, ok bool) {
	if h, ok = readHeader(fd); !ok || h.keySize != len(key) {
		return h, nil, false
	}
	text := make([]byte, h.keySize+h.metaSize)
	if readFull(fd, text, headerSize) != nil || checksum(0, text) != h.textSum || string(text[:len(key)]) != string(key) {
		return h, nil, false
	}
	return h, text[len(key):], true
}

// framed returns where in a body's part of the file the byte at offset is.
func framed(offset int64) int64 { return offset + offset/blockSize*sumSize }

func firstSum(serial uint64, block int64) uint32 {
	return uint32((serial + uint64(block)) * 0x9e3779b97f4a7c15 >> 32)
}

// frame appends data, which follows e, with the checksum of each block that it completes.
func (e *extent) frame(out, data []byte, serial uint64) []byte {
	for len(data) > 0 {
		within := int(e.size % blockSize)
		if within == 0 {
			e.sum = firstSum(serial, e.size/blockSize)
		}
		piece := data[:min(len(data), blockSize-within)]
		e.size, e.sum = e.size+int64(len(piece)), checksum(e.sum, piece)
		if out, data = append(out, piece...), data[len(piece):]; e.size%blockSize == 0 {
			out = order.AppendUint32(out, e.sum)
		}
	}
	return out
}

// read returns up to n verified bytes from offset, of a body that starts at start in the
// file. It returns none if the first block is damaged.
func (e extent) read(fd int, start int64, serial uint64, into *buffer, offset, n int64) []byte {
	from := offset - offset%blockSize
	to := min((offset+n+blockSize-1)/blockSize*blockSize, from+runSize, e.size)
	got, _ := unix.Pread(fd, into[:framed(to)-framed(from)], start+framed(from)) // an error leaves it short
	in, out := into[:max(got, 0)], into[:0]
	for at := from; at < to; at += blockSize {
		size, want := min(to-at, blockSize), e.sum
		if int64(len(in)) < framed(size) {
			break
		}
		if size == blockSize {
			want = order.Uint32(in[size:])
		}
		if checksum(firstSum(serial, at/blockSize), in[:size]) != want {
			break
		}
		out, in = append(out, in[:size]...), in[framed(size):]
	}
	out = out[min(offset-from, int64(len(out))):]
	return out[:min(n, int64(len(out)))]
}

func readFull(fd int, into []byte, offset int64) error {
	n, err := unix.Pread(fd, into, offset)
	if err == nil && n < len(into) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func writeFull(fd int, data []byte, offset int64) error {
	for len(data) > 0 {
		n, err := unix.Pwrite(fd, data, offset)
		if err != nil {
			return err
		}
		data, offset = data[n:], offset+int64(n)
	}
	return nil
}
