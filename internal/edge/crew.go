package edge

import (
	"sync/atomic"

	"github.com/bulkhead/bulkhead/internal/edge/examine"
)

// maxResting bounds the goroutines that wait for another job.
const maxResting = 128

// crew runs each job at once, on a goroutine that has finished another if there is
// one. A new goroutine must grow its stack, a twentieth of a short connection's cost.
type crew struct {
	jobs    chan func()
	resting atomic.Int32
}

func (c *crew) run(job func()) {
	select {
	case c.jobs <- job:
	default:
		go c.work(job)
	}
}

func (c *crew) work(job func()) {
	for {
		job()
		examine.Unlabel()
		if c.resting.Add(1) > maxResting {
			c.resting.Add(-1)
			return
		}
		job = <-c.jobs
		c.resting.Add(-1)
	}
}
