package control

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
)

// inParallel calls work for each index below n, on every core.
func inParallel(n int, work func(i int) error) error {
	var (
		taken   atomic.Int64
		workers sync.WaitGroup
	)
	errs := make([]error, min(n, runtime.GOMAXPROCS(0)))
	for w := range errs {
		workers.Go(func() {
			for errs[w] == nil {
				i := int(taken.Add(1)) - 1
				if i >= n {
					return
				}
				errs[w] = work(i)
			}
		})
	}
	workers.Wait()
	return errors.Join(errs...)
}
