package acme

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestSidesTakeTurnsAndOutwaitOneThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s sides
		var inside [2]atomic.Int32
		var all sync.WaitGroup
		s.enter(aboutOrders) // and never leaves
		for i := range 100 {
			all.Go(func() {
				time.Sleep(time.Duration(i) * 20 * time.Millisecond)
				mine := side(i % 3 % 2)
				defer s.enter(mine)()
				inside[mine].Add(1)
				defer inside[mine].Add(-1)
				if time.Sleep(50 * time.Millisecond); inside[1-mine].Load() > 0 {
					t.Error("both sides are inside")
				}
			})
		}
		all.Wait()
	})
}
