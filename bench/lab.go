//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"
)

const module = "github.com/bulkhead/bulkhead"

// lab is what the sections of one run share.
type lab struct {
	*options
	dir         string // removed when the run ends, unless it is kept
	ca          *authority
	descriptors uint64 // that one process may open
	ports       map[string]bool
	// spare is a crowd that an earlier section left unchanged, or nil.
	spare *crowd
}

func newLab(ctx context.Context, o *options, dir string) (*lab, error) {
	// Orphans become our children, so none escapes the clean-up.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, err
	}
	// Children inherit a raised limit only when it is set explicitly.
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return nil, err
	}
	limit.Cur = limit.Max
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return nil, err
	}
	ca, err := openAuthority(cmp.Or(o.Certificates, filepath.Join(dir, "certificates")))
	if err != nil {
		return nil, err
	}
	if o.Binary == "" && (slices.Contains(o.Proxies, "bulkhead") || o.runsAny(fleetSections) || o.runsAny([]string{"flood"})) {
		progress("building Bulkhead")
		o.Binary = filepath.Join(dir, "bulkhead")
		if _, err := output(ctx, "env", "CGO_ENABLED=0", "go", "build", "-o", o.Binary, module+"/cmd/bulkhead"); err != nil {
			return nil, err
		}
	}
	return &lab{options: o, dir: dir, ca: ca, descriptors: limit.Max, ports: map[string]bool{}}, nil
}

// programs lists the outside programs that the chosen sections run.
func (o *options) programs() []string {
	programs := slices.DeleteFunc(slices.Clone(o.Proxies), func(name string) bool { return name == "bulkhead" })
	if o.runsAny([]string{"cpu", "quiet", "growth"}) {
		programs = append(programs, "nginx", "wrk", "h2load", "taskset")
	}
	if slices.Contains(o.Sections, "flood") {
		programs = append(programs, "taskset")
	}
	if o.runsAny(cacheSections) {
		programs = append(programs, "nginx", "varnishd")
	}
	if slices.Contains(o.Sections, "hits") {
		programs = append(programs, "wrk", "taskset")
	}
	if slices.Contains(o.Sections, "waf") {
		programs = append(programs, "wrk")
	}
	if slices.Contains(o.Sections, "actions") {
		programs = append(programs, "nginx")
	}
	if slices.Contains(o.Sections, "dns") {
		programs = append(programs, "nsd", "dnsperf", "taskset")
	}
	slices.Sort(programs)
	return slices.Compact(programs)
}

func findPrograms(o *options) error {
	// Debian keeps nginx and haproxy off an ordinary user's path.
	if err := os.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin"); err != nil {
		return err
	}
	packages := map[string]string{"h2load": "nghttp2-client", "taskset": "util-linux", "varnishd": "varnish"}
	var missing, install []string
	for _, program := range o.programs() {
		if _, err := exec.LookPath(program); err != nil {
			missing = append(missing, program)
			install = append(install, cmp.Or(packages[program], program))
		}
	}
	if missing != nil {
		return fmt.Errorf("cannot find %s; on Debian, run: apt-get install %s", strings.Join(missing, ", "), strings.Join(install, " "))
	}
	return nil
}

// describe prints the hardware and the versions.
func (l *lab) describe(ctx context.Context) error {
	cpuinfo, err := os.ReadFile("/proc/cpuinfo")
	if err != nil {
		return err
	}
	memory, err := procBytes("/proc/meminfo", "MemTotal")
	if err != nil {
		return err
	}
	var system unix.Utsname
	if err := unix.Uname(&system); err != nil {
		return err
	}
	fmt.Printf("%s: %s, %d cores, %s, Linux %s\n", time.Now().UTC().Format(time.DateOnly),
		cmp.Or(procField(string(cpuinfo), "model name"), runtime.GOARCH), runtime.NumCPU(),
		humanize.IBytes(uint64(memory)), unix.ByteSliceToString(system.Release[:]))

	versions := []string{runtime.Version()}
	flags := map[string]string{"caddy": "version", "dnsperf": "-H", "h2load": "--version", "taskset": "-V", "varnishd": "-V"}
	for _, program := range l.programs() {
		// wrk prints its version, then exits with a failure.
		text, _ := exec.CommandContext(ctx, program, cmp.Or(flags[program], "-v")).CombinedOutput()
		versions = append(versions, program+" "+regexp.MustCompile(`\d+(\.\d+)+`).FindString(string(text)))
	}
	fmt.Println(strings.Join(versions, ", "))
	return nil
}

// output runs a command to its end, and returns all that it printed.
func output(ctx context.Context, argv ...string) (string, error) {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.WaitDelay = time.Second
	text, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", strings.Join(argv, " "), err, text)
	}
	return string(text), nil
}
