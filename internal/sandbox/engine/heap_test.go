package engine

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"
)

func TestHeapKeepsBlocksApartAndTakesAllBack(t *testing.T) {
	type block struct {
		at      uint32
		content []byte
	}
	memory := make([]byte, 512<<10)
	sizes := rapid.OneOf(rapid.Uint64Range(0, 5000), rapid.Uint64Range(0, 200_000), rapid.Uint64())
	rapid.Check(t, func(t *rapid.T) {
		h := newHeap(memory)
		empty := h.ledger
		var blocks [16]block
		for step := range 100 {
			b := &blocks[rapid.IntRange(0, len(blocks)-1).Draw(t, "block")]
			if !bytes.HasPrefix(memory[b.at:], b.content) {
				t.Fatalf("the block at %d was overwritten", b.at)
			}
			size, at := sizes.Draw(t, "size"), uint32(0)
			switch {
			case b.at == 0:
				at = h.allocate(size)
			case rapid.Bool().Draw(t, "resize"):
				at = h.resize(b.at, size)
			default:
				h.free(b.at)
				*b = block{}
			}
			if at == 0 {
				continue
			}
			if at%8 != 0 || uint64(h.room(at)) < size || !bytes.HasPrefix(memory[at:], b.content[:min(len(b.content), int(size))]) {
				t.Fatalf("%d bytes at %d are misplaced, too few, or not what they were", size, at)
			}
			*b = block{at, bytes.Repeat([]byte{byte(step + 1)}, int(h.room(at)))}
			copy(memory[at:], b.content)
		}
		for _, b := range blocks {
			if b.at != 0 {
				h.free(b.at)
			}
		}
		if h.ledger != empty {
			t.Fatalf("with nothing in use, the heap is %+v", h.ledger)
		}
	})
}
