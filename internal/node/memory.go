package node

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/bulkhead/bulkhead/internal/pace"
)

// burstBytes is how much a process allocates in a second of bulk work, at least.
const burstBytes = 8 << 20

// bulkGCPercent trades a higher peak during bulk work for less collecting.
const bulkGCPercent = 200

// ReleaseAfterBursts gives memory back to the system each time that bulk work, such
// as an import or a replay, has ended. An idle process collects no garbage, and
// would keep its peak for minutes. It returns when ctx ends.
func ReleaseAfterBursts(ctx context.Context) {
	debug.SetGCPercent(bulkGCPercent)
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var before uint64
	for wasBusy := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-pace.After(time.Second):
		}
		metrics.Read(allocated)
		now := allocated[0].Value.Uint64()
		busy := now-before > burstBytes
		if wasBusy && !busy {
			debug.FreeOSMemory()
		}
		before, wasBusy = now, busy
	}
}
