package compress

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/depot"
)

// patience is how long after its start a variant is waited for. It is made at the pace of
// one client, which must not hold up the others for longer.
const patience = time.Second

// A variant is a cached body, compressed. It is found by that body's name, which other
// bytes never get, so it needs no purging: it is forgotten once nothing asks for it. Its
// meta is when it was begun. The zero variant is of a body that is not cached.
type variant struct {
	partition *depot.Partition
	key       []byte
}

func variantKey(room []byte, coding Coding, stored []byte) []byte {
	return append(append(append(append(room, "\x00compressed "...), codingNames[coding]...), ' '), stored...)
}

// whole leaves out one that is being made, since that may never be finished.
func (v variant) whole() *depot.Item {
	if v.partition == nil {
		return nil
	}
	if item := v.partition.Get(v.key); item != nil && item.Verify() == nil {
		return item
	}
	return nil
}

// await gives the request that is making it, if any, a short time to finish.
func (v variant) await() {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	item, _ := v.partition.Await(ctx, v.key)
	if item == nil {
		return
	}
	begun, _ := binary.Varint(item.Meta())
	ctx, stop := context.WithDeadline(ctx, time.Unix(0, begun).Add(patience))
	defer stop()
	_ = item.Wait(ctx) // whole tells
}

// claim returns nil where another request is making it.
func (v variant) claim() *depot.Fill {
	if v.partition == nil {
		return nil
	}
	return v.partition.Claim(v.key)
}

// begin returns the fill, which may be nil, unless there is no room for it.
func begin(fill *depot.Fill) *depot.Fill {
	if fill == nil {
		return nil
	}
	if _, err := fill.Begin(binary.AppendVarint(nil, time.Now().UnixNano()), -1); err != nil {
		return nil
	}
	return fill
}
