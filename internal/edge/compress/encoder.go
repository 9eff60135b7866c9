package compress

import (
	"bytes"
	"io"
	"runtime"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/bulkhead/bulkhead/internal/edge/meter"
)

// effort is how hard an encoder tries.
type effort uint8

const (
	// quick is for a body that is sent once, and thorough for one that is kept.
	quick effort = iota
	thorough
	efforts
)

type algorithm interface {
	io.WriteCloser
	Flush() error
	Reset(io.Writer)
}

// kinds has how each encoder is made, and the memory that it comes to hold. Windows are
// small, since many run at once.
var kinds = [codings][efforts]struct {
	create func() (algorithm, error)
	size   int
}{
	Zstd:   {{newZstd(zstd.SpeedFastest), 1100 << 10}, {newZstd(zstd.SpeedDefault), 2400 << 10}},
	Brotli: {{newBrotli(2, 17), 1250 << 10}, {newBrotli(5, 16), 1750 << 10}},
	Gzip:   {{newGzip(5), 1300 << 10}, {newGzip(7), 1300 << 10}},
}

func newZstd(level zstd.EncoderLevel) func() (algorithm, error) {
	return func() (algorithm, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderLevel(level), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(128<<10), zstd.WithLowerEncoderMem(true), zstd.WithZeroFrames(true))
	}
}

func newBrotli(quality, windowBits int) func() (algorithm, error) {
	return func() (algorithm, error) {
		return brotli.NewWriterOptions(nil, brotli.WriterOptions{Quality: quality, LGWin: windowBits}), nil
	}
}

func newGzip(level int) func() (algorithm, error) {
	return func() (algorithm, error) { return gzip.NewWriterLevel(nil, level) }
}

// encoder compresses into a buffer, so that it never waits for a client.
type encoder struct {
	algorithm
	out bytes.Buffer
	// pool is nil once the encoder has failed.
	pool *sync.Pool
}

var pools [codings][efforts]sync.Pool

func getEncoder(coding Coding, e effort) (*encoder, error) {
	pool, kind := &pools[coding][e], &kinds[coding][e]
	enc, _ := pool.Get().(*encoder)
	if enc == nil {
		made, err := kind.create()
		if err != nil {
			return nil, err
		}
		enc = &encoder{algorithm: made, pool: pool}
		meter.Hold(kind.size)
		runtime.AddCleanup(enc, meter.Free, kind.size)
	}
	enc.out.Reset()
	enc.Reset(&enc.out)
	return enc, nil
}
