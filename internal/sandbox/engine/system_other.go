//go:build !linux

package engine

import "time"

func reserve(size int) ([]byte, error) { return make([]byte, size), nil }

func unreserve([]byte) {}

func discard(memory []byte) { clear(memory) }

// processorTime is wall time on systems where scripts are only tried out.
func processorTime() time.Duration { return wallTime() }

func (*machine) useUTC() { time.Local = time.UTC }
