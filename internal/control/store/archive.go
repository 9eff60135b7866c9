package store

import (
	"bytes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"
)

// A backup's file is, in order:
//
//	archiveMagic
//	the format, in 4 bytes, and a random ID of 16
//	frames: a length in 4 bytes, and that many bytes sealed under the key
//	a length of 0
//	the SHA-256 of all that came before
//
// Numbers are big-endian. The checksum can be checked with no key. A frame's seal binds
// it to the ID and its place, and the last one is empty, so none can be moved or left out.
const (
	archiveMagic  = "bulkhead backup\n"
	archiveFormat = 1
	archiveIDSize = 16
	// maxFrameBytes leaves room for the largest document.
	maxFrameBytes = 256 << 20
)

var (
	// ErrBadBackup is wrapped by the error for a file that cannot be restored.
	ErrBadBackup = errors.New("the backup cannot be used")
	// ErrWrongKey is wrapped by the error for a key that a backup or store is not encrypted under.
	ErrWrongKey = errors.New("not the key")
)

func badBackup(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrBadBackup, fmt.Sprintf(format, args...))
}

func damagedBackup(how string) error {
	return badBackup("it is damaged (%s); use another copy, or an earlier backup", how)
}

// framing is what a file's writer and reader share.
type framing struct {
	aead   cipher.AEAD
	id     [archiveIDSize]byte
	frames uint64
	sum    hash.Hash
}

// nextPlace returns what the next frame is bound to.
func (f *framing) nextPlace() []byte {
	f.frames++
	return binary.BigEndian.AppendUint64(f.id[:], f.frames)
}

type archiveWriter struct {
	framing
	to      io.Writer
	pending []byte
}

func newArchiveWriter(to io.Writer, aead cipher.AEAD) *archiveWriter {
	w := &archiveWriter{framing: framing{aead: aead, sum: sha256.New()}}
	w.to = io.MultiWriter(w.sum, to)
	_, _ = rand.Read(w.id[:]) // It never fails.
	w.pending = append(binary.BigEndian.AppendUint32([]byte(archiveMagic), archiveFormat), w.id[:]...)
	return w
}

func (w *archiveWriter) frame(plain []byte) error {
	sealed := binary.BigEndian.AppendUint32(w.pending, uint32(len(plain)+w.aead.Overhead()))
	sealed = w.aead.Seal(sealed, nil, plain, w.nextPlace())
	w.pending = sealed[:0]
	_, err := w.to.Write(sealed)
	return err
}

func (w *archiveWriter) finish() error {
	if err := w.frame(nil); err != nil {
		return err
	}
	if _, err := w.to.Write(make([]byte, 4)); err != nil {
		return err
	}
	_, err := w.to.Write(w.sum.Sum(nil))
	return err
}

type archiveReader struct {
	framing
	from   io.Reader
	buffer bytes.Buffer
}

func newArchiveReader(from io.Reader, aead cipher.AEAD) (*archiveReader, error) {
	r := &archiveReader{framing: framing{aead: aead, sum: sha256.New()}}
	r.from = io.TeeReader(from, r.sum)
	head, err := r.read(len(archiveMagic) + 4 + archiveIDSize)
	if known := min(len(head), len(archiveMagic)); string(head[:known]) != archiveMagic[:known] {
		return nil, badBackup("it is not a Bulkhead backup, or its start is damaged; name a file that `bulkhead backup` wrote")
	} else if err != nil {
		return nil, err
	}
	if format := binary.BigEndian.Uint32(head[len(archiveMagic):]); format != archiveFormat {
		return nil, badBackup("it is damaged, or has format %d where this release reads only up to %d; restore it with the release that wrote it",
			format, archiveFormat)
	}
	copy(r.id[:], head[len(archiveMagic)+4:])
	return r, nil
}

// read returns the next n bytes, which the next call overwrites.
func (r *archiveReader) read(n int) ([]byte, error) {
	r.buffer.Reset()
	_, err := io.CopyN(&r.buffer, r.from, int64(n))
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = badBackup("it is truncated or damaged, and ends too early; use another copy, or an earlier backup")
	}
	return r.buffer.Bytes(), err
}

// sealed returns the next frame as it is, and nil after the last.
func (r *archiveReader) sealed() ([]byte, error) {
	field, err := r.read(4)
	if err != nil {
		return nil, err
	}
	switch length := binary.BigEndian.Uint32(field); {
	case length == 0:
		return nil, nil
	case length > maxFrameBytes:
		return nil, damagedBackup("a length is out of range")
	default:
		return r.read(int(length))
	}
}

// frame returns the next frame's content, which the next call overwrites.
func (r *archiveReader) frame() ([]byte, error) {
	sealed, err := r.sealed()
	if err != nil {
		return nil, err
	}
	if plain, err := r.aead.Open(sealed[:0], nil, sealed, r.nextPlace()); err == nil {
		return plain, nil
	}
	if r.frames > 1 || sealed == nil {
		return nil, damagedBackup("a part fails its checksum")
	}
	// Only the checksum tells a wrong key from a damaged start.
	if err := r.finish(); err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("the key file is %w that the backup is encrypted under; give --key-file the one of the control that made it", ErrWrongKey)
}

// finish passes over any frames that are left, and checks the checksum.
func (r *archiveReader) finish() error {
	for more := true; more; {
		sealed, err := r.sealed()
		if err != nil {
			return err
		}
		more = sealed != nil
	}
	want := r.sum.Sum(nil)
	got, err := r.read(sha256.Size)
	if err != nil {
		return err
	}
	if !bytes.Equal(got, want) {
		return damagedBackup("its checksum does not match")
	}
	if extra, _ := r.read(1); len(extra) > 0 {
		return damagedBackup("there is more after its checksum")
	}
	return nil
}

// VerifyBackup reads a backup to its end, and checks that it is whole and, unless key
// is nil, that it is encrypted under key.
func VerifyBackup(from io.Reader, key *Key) error {
	r, err := newArchiveReader(from, nil)
	if err != nil {
		return err
	}
	if key != nil {
		r.aead = key.aead()
		if _, err := r.frame(); err != nil {
			return err
		}
	}
	return r.finish()
}
