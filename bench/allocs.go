//go:build linux

package main

import (
	"context"
	"fmt"
	"regexp"
	"slices"
)

func (l *lab) allocs(ctx context.Context) error {
	if !slices.Contains(l.Proxies, "bulkhead") {
		return nil
	}
	progress("running BenchmarkProxy")
	report, err := output(ctx, "go", "test", "-run=^$", "-bench=^BenchmarkProxy$", "-benchmem", module+"/internal/edge")
	if err != nil {
		return err
	}
	found := parseAllocations(report)
	if len(found) == 0 {
		return fmt.Errorf("BenchmarkProxy gave no result:\n%s", report)
	}
	results := newTable("Allocations for a request in the steady state", []string{"bulkhead"})
	for _, a := range found {
		results.set(row{a.benchmark, "0 for HTTP/1.1"}, "bulkhead", fmt.Sprintf("%s (%s bytes)", a.count, a.bytes))
	}
	results.print()
	return nil
}

type allocations struct{ benchmark, bytes, count string }

func parseAllocations(report string) []allocations {
	var found []allocations
	line := regexp.MustCompile(`(?m)^(Benchmark\S+?)(?:-\d+)?\s.*\s(\d+) B/op\s+(\d+) allocs/op`)
	for _, match := range line.FindAllStringSubmatch(report, -1) {
		found = append(found, allocations{match[1], match[2], match[3]})
	}
	return found
}
