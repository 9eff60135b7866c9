package node

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"
)

var bulk []byte

func TestMemoryIsReleasedOnceWhenABurstHasEnded(t *testing.T) {
	forced := func() uint32 {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return stats.NumForcedGC
	}
	synctest.Test(t, func(t *testing.T) {
		go ReleaseAfterBursts(t.Context())
		before := forced()
		for range 3 {
			bulk = make([]byte, 2*burstBytes)
			time.Sleep(time.Second)
			synctest.Wait()
		}
		during := forced() - before
		time.Sleep(time.Minute)
		if after := forced() - before; during != 0 || after != 1 {
			t.Errorf("released %d times during the burst, and %d in all", during, after)
		}
	})
}
