//go:build linux

package main

import (
	"errors"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/alecthomas/kong"
)

const wrkReport = `Running 1s test @ http://localhost:4000/
  1 threads and 64 connections
  Thread Stats   Avg      Stdev     Max   +/- Stdev
    Latency     1.52ms  310.20us   6.01ms   88.10%
    Req/Sec    41.20k     1.10k   42.90k    70.00%
  41007 requests in 1.00s, 47.91MB read
Requests/sec:  40911.12
`

const h2loadReport = `Application protocol: h2

finished in 1.01s, 20480.00 req/s, 21.65MB/s
requests: 20480 total, 20544 started, 20480 done, 20480 succeeded, 0 failed, 0 errored, 0 timeout
status codes: 20484 2xx, 0 3xx, 0 4xx, 0 5xx
`

func TestLoadReports(t *testing.T) {
	for _, c := range []struct {
		parse    func(string) (int, error)
		report   string
		requests int
		faults   [][2]string // edits, each of which must be refused
	}{
		{parseWrk, wrkReport, 41007, [][2]string{
			{"Requests/sec", "  Non-2xx or 3xx responses: 1\nRequests/sec"},
			{"Requests/sec", "  Socket errors: connect 0, read 1, write 0, timeout 0\nRequests/sec"},
			{"41007", "0"},
			{wrkReport, ""},
		}},
		{parseH2load, h2loadReport, 20480, [][2]string{
			{"0 failed", "10 failed"}, {"0 errored", "10 errored"}, {"0 timeout", "10 timeout"},
			{"0 3xx", "10 3xx"}, {"0 4xx", "10 4xx"}, {"0 5xx", "10 5xx"},
			{"20480 succeeded", "0 succeeded"}, {"h2", "http/1.1"},
		}},
	} {
		if got, err := c.parse(c.report); got != c.requests || err != nil {
			t.Errorf("got %d, %v; want %d", got, err, c.requests)
		}
		for _, fault := range c.faults {
			if _, err := c.parse(strings.Replace(c.report, fault[0], fault[1], 1)); err == nil {
				t.Errorf("a report with %q was accepted", fault[1])
			}
		}
	}
}

func TestParseAllocations(t *testing.T) {
	got := parseAllocations("goos: linux\n" +
		"BenchmarkProxy-2   \t 50000\t 21000 ns/op\t 3 B/op\t 0 allocs/op\n" +
		"BenchmarkProxy/keep-alive \t 100\t 9.5 ns/op\t 48.76 MB/s\t 1024 B/op\t 12 allocs/op\nPASS\n")
	want := []allocations{{"BenchmarkProxy", "3", "0"}, {"BenchmarkProxy/keep-alive", "1024", "12"}}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestProcFiles(t *testing.T) {
	if got := parentOf("812 (a) S 7 (b) R 41 812 812 0 -1"); got != 41 {
		t.Errorf("parent = %d, want 41", got)
	}
	if got := procField("Rss: 9 kB\nPss_Anon: 2 kB\nPss:\t  5 kB\n", "Pss"); got != "5 kB" {
		t.Errorf("Pss = %q, want 5 kB", got)
	}
	if _, err := procBytes("/proc/self/status", "Absent"); err == nil {
		t.Error("a missing field was read as a size")
	}
}

func TestCPUTimeIsTheWholeProcessClock(t *testing.T) {
	own := func() int64 {
		var now unix.Timespec
		if err := unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &now); err != nil {
			t.Fatal(err)
		}
		return now.Nano()
	}
	before := own()
	got, err := cpuTime([]int{os.Getpid(), os.Getpid()})
	if after := own(); err != nil || int64(got) < 2*before || int64(got) > 2*after {
		t.Errorf("got %d, %v; want twice a time from %d to %d", got, err, before, after)
	}
}

func TestCPUDuringCountsAProcessThatComesAndGoes(t *testing.T) {
	var child time.Duration
	used, err := (&process{pid: os.Getpid()}).cpuDuring(func() error {
		cmd := exec.Command("sh", "-c", "i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done")
		err := cmd.Run()
		child = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		return err
	})
	if err != nil || used < child-20*time.Millisecond {
		t.Errorf("counted %v, %v; the child used %v", used, err, child)
	}
}

func TestStatistics(t *testing.T) {
	for name, c := range map[string][2]float64{
		"one sample":     {quantile([]float64{4}, 0.99), 4},
		"odd median":     {median([]float64{9, 1, 2}), 2},
		"even median":    {median([]float64{9, 1, 2, 4}), 3},
		"interpolated":   {quantile([]float64{100, 0}, 0.99), 99},
		"round by round": {medianRatio([]float64{10, 40, 30}, []float64{10, 20, 40}), 1},
	} {
		if math.Abs(c[0]-c[1]) > 1e-9 {
			t.Errorf("%s: got %g, want %g", name, c[0], c[1])
		}
	}
}

func TestTable(t *testing.T) {
	results := newTable("", []string{"one", "two"})
	results.set(row{"CPU", "1.1×"}, "two", "25 µs")
	results.set(row{title: "Start"}, "one", duration(0.25))
	want := `|       | one    | two   | target |
| ---   | ---    | ---   | ---    |
| CPU   | -      | 25 µs | 1.1×   |
| Start | 250 ms | -     |        |
`
	if got := results.markdown(); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestTheBareCommandRunsEverything(t *testing.T) {
	var o options
	parser := kong.Must(&o)
	if _, err := parser.Parse(nil); err != nil {
		t.Fatal(err)
	}
	offered := parser.Model.Positional[0].EnumSlice()
	if !slices.Equal(slices.Sorted(slices.Values(o.Sections)), slices.Sorted(slices.Values(offered))) {
		t.Errorf("it runs %v of %v", o.Sections, offered)
	}
	if len(o.Proxies) != 4 || !o.wants("connect") {
		t.Errorf("the defaults are %+v", o)
	}
}

func TestLoadClientsSendNothingTwice(t *testing.T) {
	var received atomic.Int64
	edge := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		switch received.Add(1) {
		case 1:
			w.Header().Set("Connection", "close")
		case 3:
			panic(http.ErrAbortHandler)
		case 4:
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = w.Write(make([]byte, responseSize))
	}))
	defer edge.Close()
	s, c := &server{HTTP: edge.Listener.Addr().String()}, &client{habit: habits[0], tenant: uncertified("a")}
	defer c.hangUp()
	for i, served := range []bool{true, true, false, false, true} {
		if err := c.request(t.Context(), s); (err == nil) != served || received.Load() != int64(i+1) {
			t.Fatalf("request %d: %v, with %d received", i+1, err, received.Load())
		}
	}
}

func TestTheAuditSeesAMixOfEditions(t *testing.T) {
	subject := &churned{name: "a"}
	edge := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Edition 7's hosts, and one that edition 6 had.
		if r.Host == subject.host(7+hostsHeld) {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = w.Write([]byte(editionText(7) + r.URL.Path))
	}))
	defer edge.Close()
	wrong, err := subject.differences(t.Context(), &server{HTTP: edge.Listener.Addr().String()}, 7)
	if err != nil || len(wrong) != len(churnedPaths) || !strings.HasPrefix(wrong[0], subject.host(6)) {
		t.Errorf("got %q, %v; want each path of %s", wrong, err, subject.host(6))
	}
}

func TestDiskUsageCountsAnInodeOnce(t *testing.T) {
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	err := errors.Join(
		os.WriteFile(in("control.db"), nil, 0o600), os.WriteFile(in("control.db-wal"), nil, 0o600),
		os.WriteFile(in("image"), nil, 0o600), os.Link(in("image"), in("fallback")), os.Symlink("nowhere", in("host")))
	if err != nil {
		t.Fatal(err)
	}
	if control, node, err := diskUsage(dir); err != nil || control.inodes != 2 || node.inodes != 3 {
		t.Errorf("got %v and %v, %v; want 2 inodes and 3", control, node, err)
	}
}
