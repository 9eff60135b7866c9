package chute

import (
	"context"
	"sync"
	"time"
)

// Crew is the goroutines that empty a worker's backlogs. None runs until there is something to take.
type Crew struct {
	jobs    []func(context.Context)
	first   sync.Once
	stop    context.CancelFunc
	running sync.WaitGroup
}

// NewCrew returns a crew whose jobs pass on what is left once their context has ended, and return.
func NewCrew(jobs ...func(context.Context)) *Crew { return &Crew{jobs: jobs, stop: func() {}} }

// Start runs the jobs, the first time that it is called.
func (c *Crew) Start() {
	c.first.Do(func() {
		var ctx context.Context
		ctx, c.stop = context.WithCancel(context.Background())
		for _, job := range c.jobs {
			c.running.Go(func() { job(ctx) })
		}
	})
}

// Close gives the jobs up to Farewell.
func (c *Crew) Close() {
	c.first.Do(func() {}) // a request that has outlasted the drain starts nothing
	c.stop()
	done := make(chan struct{})
	go func() {
		c.running.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(Farewell):
	}
}
