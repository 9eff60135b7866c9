package control

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestConcurrentReportsShareAPassButNotARefusal(t *testing.T) {
	t.Parallel()
	const nodes = 60
	s := open(t, Options{})
	as := func(identity string, stage int) wire.Report {
		return wire.Report{NodeInfo: wire.NodeInfo{Identity: identity, Stage: stage}}
	}
	s.reports.turn <- struct{}{}
	var (
		reporting sync.WaitGroup
		refused   atomic.Int32
	)
	for i := range nodes + 1 { // the last has the first one's name
		reporting.Go(func() {
			if s.Report(t.Context(), fmt.Sprint("n", i%nodes), as(fmt.Sprint(i), i%3)) != nil {
				refused.Add(1)
			}
		})
	}
	testkit.Eventually(t, "all are waiting", func() bool {
		s.reports.mu.Lock()
		defer s.reports.mu.Unlock()
		return len(s.reports.waiting) == nodes+1
	})
	<-s.reports.turn
	reporting.Wait()

	times, stages := map[time.Time]int{}, map[int]int{}
	for _, node := range must(s.Status(t.Context())).Nodes {
		times[node.Reported]++
		stages[node.Stage]++
	}
	if refused.Load() != 1 || len(times) != 1 || stages[0] != nodes/3 || stages[2] != nodes/3 {
		t.Errorf("%d were refused, and the rest stored at %v, in stages %v", refused.Load(), times, stages)
	}
}

// BenchmarkReports has every node of a fleet report once.
func BenchmarkReports(b *testing.B) {
	for _, nodes := range []int{200, 2000} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			s := open(b, Options{})
			for b.Loop() {
				var reporting sync.WaitGroup
				for i := range nodes {
					reporting.Go(func() {
						if err := s.Report(b.Context(), fmt.Sprint("n", i), wire.Report{NodeInfo: wire.NodeInfo{Site: fmt.Sprint(i / 10)}}); err != nil {
							b.Error(err)
						}
					})
				}
				reporting.Wait()
			}
		})
	}
}
