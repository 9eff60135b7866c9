//go:build linux

package main

import (
	"strings"
	"testing"
)

func TestDnsperfReports(t *testing.T) {
	const report = "  Queries lost:         0 (0.00%)\n\n  Response codes:       NOERROR 900 (100.00%)\n  Average packet size:  request 51, response 115\n"
	if got, err := parseDnsperf(report, 115); got != 900 || err != nil {
		t.Errorf("got %d, %v; want 900", got, err)
	}
	for _, fault := range [][2]string{{"0 (0.00%)", "10 (0.00%)"}, {"(100.00%)", "(100.00%), SERVFAIL 1 (0.00%)"}, {"115", "114"}, {"900", "0"}} {
		if _, err := parseDnsperf(strings.Replace(report, fault[0], fault[1], 1), 115); err == nil {
			t.Errorf("a report with %q was accepted", fault[1])
		}
	}
}
