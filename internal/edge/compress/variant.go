package compress

import "github.com/bulkhead/bulkhead/internal/edge/depot"

// A variant is a cached body, compressed. It is found by that body's name, which other
// bytes never get, so it needs no purging: it is forgotten once nothing asks for it.

func variantKey(room []byte, coding Coding, stored []byte) []byte {
	return append(append(append(append(room, "\x00compressed "...), codingNames[coding]...), ' '), stored...)
}

// wholeVariant leaves out one that is being made, since that goes at its client's pace.
func wholeVariant(variants *depot.Partition, key []byte) *depot.Item {
	if variants == nil {
		return nil
	}
	item := variants.Get(key)
	if item == nil {
		return nil
	}
	if _, whole := item.Length(); !whole || item.Verify() != nil {
		return nil
	}
	return item
}

// beginVariant returns nil where another request is making it, or there is no room.
func beginVariant(variants *depot.Partition, key []byte) *depot.Fill {
	if variants == nil {
		return nil
	}
	fill := variants.Claim(key)
	if fill == nil {
		return nil
	}
	if _, err := fill.Begin(nil, -1); err != nil {
		return nil
	}
	return fill
}
