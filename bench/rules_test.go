//go:build linux

package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

func ruleWork(t testing.TB, c ruleCase) func() {
	path := filepath.Join(t.TempDir(), "ruled.yaml")
	testkit.Check(t, os.WriteFile(path, []byte(ruledTenant("localhost")), 0o600))
	work, err := ruleTester(path, "localhost", c)
	testkit.Check(t, err)
	return work
}

func TestTheRulesHaveTheirIntendedResultsAndAllocateNothing(t *testing.T) {
	for _, c := range ruleCases {
		if count := testing.AllocsPerRun(100, ruleWork(t, c)); count != 0 {
			t.Errorf("%s: %v allocations", c.title, count)
		}
	}
}

func BenchmarkRules(b *testing.B) {
	for _, c := range ruleCases {
		b.Run(c.name, func(b *testing.B) {
			for work := ruleWork(b, c); b.Loop(); {
				work()
			}
		})
	}
}
