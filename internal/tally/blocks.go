package tally

import (
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// MaxBlocks is how many of a tenant's latest blocks are kept.
const MaxBlocks = 50

// Clip returns a copy of up to limit bytes of text, as valid UTF-8.
func Clip(text string, limit int) string {
	valid := strings.ToValidUTF8(text[:min(len(text), limit+3)], "\uFFFD")
	return strings.Clone(strings.ToValidUTF8(valid[:min(len(valid), limit)], ""))
}

func textsOf(b *wire.BlockedRequest) [9]*string {
	return [...]*string{&b.Node, &b.Verdict, &b.Rule, &b.Message, &b.Field, &b.Method, &b.Host, &b.RequestID, &b.Client}
}

// Tame brings a block's texts within their limits. The result shares no memory with them.
func Tame(b wire.BlockedRequest) wire.BlockedRequest {
	for _, text := range textsOf(&b) {
		*text = Clip(*text, 128)
	}
	b.Time, b.Path = b.Time.UTC(), Clip(b.Path, 256)
	return b
}

// Latest merges blocks into a list that is newest first, and cuts it to MaxBlocks.
func Latest(list, more []wire.BlockedRequest) []wire.BlockedRequest {
	list = slices.Concat(list, more)
	slices.SortStableFunc(list, func(a, b wire.BlockedRequest) int { return b.Time.Compare(a.Time) })
	return slices.Clone(list[:min(len(list), MaxBlocks)])
}

func sizeOfBlocks(list []wire.BlockedRequest) (size int) {
	for i := range list {
		size += 192 + len(list[i].Path)
		for _, text := range textsOf(&list[i]) {
			size += len(*text)
		}
	}
	return size
}
