package engine

import (
	"encoding/binary"
	"math/bits"
)

// heap is an allocator over one span of memory. QuickJS carves small objects out of
// blocks of 4 KiB, so it is asked seldom. It joins free neighbours, so that what a script
// has let go of can serve a request of any size. It counts in offsets; zero is no block.
type heap struct {
	memory []byte
	ledger
	// limit is where top must stop. From dirty on, memory is all zeros.
	limit, dirty uint32
}

// ledger is all that a heap knows apart from what is in its memory.
type ledger struct {
	// top is the end of the last block, which is never free, and last is its size.
	top, last uint32
	// held counts the bytes of blocks in use.
	held uint32
	// bins are lists of free blocks, by class.
	bins [classes]uint32
}

// A block begins with its size and that of the block before. A free one goes on with its
// neighbours in its bin.
const (
	sizeAt, beforeAt, nextAt, previousAt = 0, 4, 8, 12

	blockHead = 8
	freeFlag  = 1
	grain     = 64
	classes   = 80
	// Up to exactFrom, sizes are rounded up to their class, so any block of a bin will do.
	exactFrom = 64 << 10
	// keptPages is how much memory beyond a snapshot is wiped, and not given back.
	keptPages = 1 << 20
	// anyPage is a multiple of every system's page size.
	anyPage = 64 << 10
)

func newHeap(memory []byte) heap {
	return heap{memory: memory, ledger: ledger{top: grain}, limit: uint32(len(memory))}
}

// classOf has four classes for each doubling.
func classOf(size uint32) int {
	shift := bits.Len32(size) - 3
	return min((shift-4)*4+int(size>>shift&3), classes-1)
}

func blockFor(n uint32) uint32 {
	size, step := n+blockHead, uint32(grain)
	if size < exactFrom {
		step = max(step, uint32(1)<<bits.Len32(size)>>3)
	}
	return (size + step - 1) &^ (step - 1)
}

func (h *heap) word(at uint32) uint32   { return binary.LittleEndian.Uint32(h.memory[at:]) }
func (h *heap) setWord(at, word uint32) { binary.LittleEndian.PutUint32(h.memory[at:], word) }

// room returns how many bytes an allocation can hold.
func (h *heap) room(at uint32) uint32 { return h.word(at-blockHead+sizeAt) - blockHead }

// allocate returns the place of n bytes, or zero.
func (h *heap) allocate(n uint64) uint32 {
	if n > uint64(h.limit) {
		return 0
	}
	size := blockFor(uint32(n))
	if block := h.findFree(size); block != 0 {
		h.trim(block, h.unlist(block), size)
		h.held += size
		return block + blockHead
	}
	block := h.top
	if block+size > h.limit {
		return 0
	}
	h.setWord(block+beforeAt, h.last)
	h.endWith(block, size)
	h.held += size
	return block + blockHead
}

// resize returns the place of n bytes that begin as those at at did, or zero.
func (h *heap) resize(at uint32, n uint64) uint32 {
	if n > uint64(h.limit) {
		return 0
	}
	block, size := at-blockHead, blockFor(uint32(n))
	had := h.word(block + sizeAt)
	switch next := block + had; {
	case next == h.top && block+size <= h.limit:
		h.endWith(block, size)
	case next != h.top && h.word(next)&freeFlag != 0 && size <= had+h.word(next)-freeFlag:
		h.trim(block, had+h.unlist(next), size)
	case size <= had:
		h.trim(block, had, size)
	default:
		moved := h.allocate(n)
		if moved != 0 {
			copy(h.memory[moved:], h.memory[at:next])
			h.free(at)
		}
		return moved
	}
	h.held += size - had
	return at
}

func (h *heap) free(at uint32) {
	block := at - blockHead
	size := h.word(block + sizeAt)
	h.held -= size
	if before := h.word(block + beforeAt); before != 0 && h.word(block-before)&freeFlag != 0 {
		block -= before
		size += h.unlist(block)
	}
	switch next := block + size; {
	case next == h.top:
		h.top, h.last = block, h.word(block+beforeAt)
	case h.word(next)&freeFlag != 0:
		h.list(block, size+h.unlist(next))
	default:
		h.list(block, size)
	}
}

func (h *heap) findFree(size uint32) uint32 {
	for _, block := range h.bins[classOf(size):] {
		for ; block != 0; block = h.word(block + nextAt) {
			if h.word(block+sizeAt)-freeFlag >= size {
				return block
			}
		}
	}
	return 0
}

// endWith makes a block the last.
func (h *heap) endWith(block, size uint32) {
	h.setWord(block+sizeAt, size)
	h.top, h.last, h.dirty = block+size, size, max(h.dirty, block+size)
}

// trim makes a block of size bytes out of a span that a block in use follows.
func (h *heap) trim(block, span, size uint32) {
	h.setWord(block+sizeAt, size)
	h.setWord(block+size+beforeAt, size)
	if span > size {
		h.list(block+size, span-size)
	}
}

func (h *heap) list(block, size uint32) {
	bin := &h.bins[classOf(size)]
	h.setWord(block+sizeAt, size|freeFlag)
	h.setWord(block+size+beforeAt, size)
	h.setWord(block+nextAt, *bin)
	h.setWord(block+previousAt, 0)
	if *bin != 0 {
		h.setWord(*bin+previousAt, block)
	}
	*bin = block
}

// unlist takes a free block from its bin, and returns its size.
func (h *heap) unlist(block uint32) uint32 {
	size, next, previous := h.word(block+sizeAt)-freeFlag, h.word(block+nextAt), h.word(block+previousAt)
	if previous == 0 {
		h.bins[classOf(size)] = next
	} else {
		h.setWord(previous+nextAt, next)
	}
	if next != 0 {
		h.setWord(next+previousAt, previous)
	}
	return size
}

// snapshot is a heap at one moment. It fits only the heap that it was taken of.
type snapshot struct {
	ledger
	memory []byte
}

func (h *heap) snapshot() *snapshot {
	return &snapshot{h.ledger, append([]byte(nil), h.memory[:h.top]...)}
}

// restore puts every byte back as it was, and lets the heap grow by allowance.
func (h *heap) restore(s *snapshot, allowance uint32) {
	copy(h.memory, s.memory)
	if kept := (s.top + keptPages) &^ (anyPage - 1); h.dirty > kept {
		discard(h.memory[kept:h.dirty])
		h.dirty = kept
	}
	clear(h.memory[s.top:max(s.top, h.dirty)])
	h.ledger, h.dirty, h.limit = s.ledger, s.top, min(s.top+allowance, uint32(len(h.memory)))
}
