//go:build linux

// Command bench measures Bulkhead beside nginx, HAProxy and Caddy, on loopback.
// It fails on any wrong answer, and ends every process that it started.
// docs/benchmarks.md gives the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"
)

type options struct {
	Sections []string `arg:"" optional:"" enum:"cpu,allocs,memory,scale" help:"Any of ${enum}; all by default."`
	Proxies  []string `enum:"bulkhead,nginx,haproxy,caddy" default:"bulkhead,nginx,haproxy,caddy" help:"The proxies to measure."`
	Cases    []string `enum:"http,tls,h2,connect,upload,download" default:"http,tls,h2,connect,upload,download" help:"The cases of cpu and memory."`
	Binary   string   `type:"existingfile" help:"A Bulkhead binary to use instead of building one."`

	Rounds      int `group:"cpu" default:"7" help:"Rounds of each case."`
	Seconds     int `group:"cpu" default:"2" help:"The length of a round."`
	Connections int `group:"cpu" default:"64" help:"Requests in flight."`

	Transfer byteSize `group:"memory" default:"5GiB" help:"The size of the upload and the download."`
	Idle     int      `group:"memory" default:"10000" help:"Idle connections."`

	Tenants      int           `group:"scale" default:"100000" help:"Tenants, each with its own certificate."`
	Repeats      int           `group:"scale" default:"7" help:"Times to restart, and to add a tenant."`
	Cap          time.Duration `group:"scale" default:"120s" help:"The longest wait for a start or a change."`
	Certificates string        `group:"scale" type:"path" placeholder:"DIR" help:"A folder in which to keep the certificates between runs."`
}

// Validate is called by kong.
func (o *options) Validate() error {
	if len(o.Sections) == 0 {
		o.Sections = []string{"cpu", "allocs", "memory", "scale"}
	}
	if min(o.Rounds, o.Seconds, o.Connections, o.Idle, o.Repeats) < 1 || o.Cap <= 0 || o.Transfer < 1 {
		return errors.New("counts, sizes and times must be above zero")
	}
	if o.Tenants < 4 {
		return errors.New("--tenants must be 4 or more")
	}
	return nil
}

func (o *options) wants(name string) bool { return slices.Contains(o.Cases, name) }

type byteSize int64

// UnmarshalText reads a size such as 5GiB.
func (s *byteSize) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	*s = byteSize(size)
	return err
}

func main() {
	var o options
	kong.Parse(&o, kong.Name("go run ./bench"), kong.Description("Measure Bulkhead beside nginx, HAProxy and Caddy."))

	// Neither a signal nor a closed output may end the run before its clean-up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, &o)
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o *options) (err error) {
	if err := findPrograms(o); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "bulkhead-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, killDescendants(), os.RemoveAll(dir)) }()

	l, err := newLab(ctx, o, dir)
	if err != nil {
		return err
	}
	if err := l.describe(ctx); err != nil {
		return err
	}
	sections := map[string]func(context.Context) error{"cpu": l.cpu, "allocs": l.allocs, "memory": l.memory, "scale": l.scale}
	for _, name := range o.Sections {
		if err := errors.Join(sections[name](ctx), killDescendants()); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// progress goes to standard error, which leaves standard output to the tables.
func progress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "  "+format+"\n", args...)
}
