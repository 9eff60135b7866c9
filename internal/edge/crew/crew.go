// Package crew runs each job at once, on a goroutine that has finished another if there
// is one. A new goroutine must grow its stack, a twentieth of a short request's cost.
package crew

import (
	"sync/atomic"

	"github.com/bulkhead/bulkhead/internal/edge/examine"
)

// maxResting bounds the goroutines that wait for another job.
const maxResting = 128

var (
	jobs    = make(chan func())
	resting atomic.Int32
)

// Go is a go statement, but that the job may start with no label.
func Go(job func()) {
	select {
	case jobs <- job:
	default:
		go work(job)
	}
}

func work(job func()) {
	for {
		job()
		examine.Unlabel()
		if resting.Add(1) > maxResting {
			resting.Add(-1)
			return
		}
		job = <-jobs
		resting.Add(-1)
	}
}
