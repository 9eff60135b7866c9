package compress

import (
	"bytes"
	"fmt"
	"io"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// Probe checks that a known text comes back from each coding. It depends on no tenant.
func Probe() error {
	text := bytes.Repeat([]byte("All work and no fault. "), 100)
	for coding := Zstd; coding < codings; coding++ {
		enc, err := getEncoder(coding, quick)
		if err != nil {
			return err
		}
		if _, err := enc.Write(text); err != nil {
			return err
		}
		if err := enc.Close(); err != nil {
			return err
		}
		if back, err := Decode(coding, &enc.out); err != nil || !bytes.Equal(back, text) {
			return fmt.Errorf("%s does not give back what it was given: %w", coding, err)
		}
		enc.pool.Put(enc)
	}
	return nil
}

// Decode undoes a coding. It is for checks of our own output, and has no limit.
func Decode(coding Coding, from io.Reader) ([]byte, error) {
	switch coding {
	case Zstd:
		r, err := zstd.NewReader(from, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		defer r.Close()
		return io.ReadAll(r)
	case Brotli:
		return io.ReadAll(brotli.NewReader(from))
	case Gzip:
		r, err := gzip.NewReader(from)
		if err != nil {
			return nil, err
		}
		return io.ReadAll(r)
	default:
		return io.ReadAll(from)
	}
}
