//go:build linux

// Command bench measures Bulkhead beside nginx, HAProxy and Caddy, and then its
// containment, rollouts and recovery, all on loopback. It fails on any wrong answer,
// and ends every process that it started. docs/benchmarks.md gives the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"
)

type options struct {
	Sections []string `arg:"" optional:"" enum:"cpu,allocs,memory,scale,poison,stages,shield,kills,crashes,template,empty,million,flood,workers,outages,quarantine,wildcard,verdicts,culprits,growth,idle,quiet,hits,large,collapse,purge,rules,acme,standards,crs,waf,protected,addresses,data,bodies,actions,runaways,dormant,tunnel,dns,steering,failover,overload,console" help:"Any of ${enum}; all by default."`
	Proxies  []string `enum:"bulkhead,nginx,haproxy,caddy" default:"bulkhead,nginx,haproxy,caddy" help:"The proxies to measure."`
	Cases    []string `enum:"http,tls,h2,connect,upload,download" default:"http,tls,h2,connect,upload,download" help:"The cases of cpu, quiet and memory."`
	Binary   string   `type:"existingfile" help:"A Bulkhead binary to use instead of building one."`
	Keep     string   `type:"path" placeholder:"DIR" help:"A folder in which to leave the binary, and each server's data, log and command line."`

	Rounds      int `group:"cpu" default:"7" help:"Rounds of each case."`
	Seconds     int `group:"cpu" default:"2" help:"The length of a round."`
	Connections int `group:"cpu" default:"64" help:"Requests in flight."`

	Transfer byteSize `group:"memory" default:"5GiB" help:"The size of the upload and the download."`
	Idle     int      `group:"memory" default:"10000" help:"Idle connections."`

	Tenants      int           `group:"scale" default:"100000" help:"Tenants in scale, empty and console. template has half as many, and million goes on to ten times as many."`
	Repeats      int           `group:"scale" default:"7" help:"Times to restart, and to make a change."`
	Cap          time.Duration `group:"scale" default:"120s" help:"The longest wait for a start or a change."`
	Certificates string        `group:"scale" type:"path" placeholder:"DIR" help:"A folder in which to keep the certificates between runs."`

	Bake     time.Duration `group:"fleet" default:"2s" help:"Control's bake time."`
	Database string        `group:"fleet" placeholder:"URL" help:"A PostgreSQL database in which stages may make and drop a schema."`
	Kills    int           `group:"fleet" default:"200" help:"Kills in crashes."`
	Seed     uint64        `group:"fleet" default:"1" help:"The seed of random moments and tenants."`

	Bystanders int           `group:"containment" default:"100" help:"Tenants that each send 10 requests a second."`
	Runs       int           `group:"containment" default:"5" help:"Runs of each fault in quarantine, wildcard and verdicts."`
	Faults     []string      `group:"containment" default:"crash,hang,spin,leak" help:"The route faults of quarantine. culprits takes the first three."`
	Steady     time.Duration `group:"containment" default:"5s" help:"How long flood measures after its first 3 s. growth and idle take twice as long."`
	Population int           `group:"containment" default:"10000" help:"Tenants in culprits."`
	Layers     int           `group:"containment" default:"4" help:"Nodes in culprits and verdicts."`
	Baseline   string        `group:"containment" type:"existingfile" placeholder:"PATH" help:"The Bulkhead binary beside which quiet measures this one."`
	Turn       int           `group:"containment" default:"1" help:"The seconds of a round in quiet."`

	cacheOptions
	purgeOptions
	acmeOptions
	standardsOptions
	addressOptions
	wafOptions
	bodiesOptions
	protectedOptions
	dataOptions
	actionOptions
	tunnelOptions
	steeringOptions
	consoleOptions
}

var (
	// comparisons are the sections that measure each of --proxies.
	comparisons = []string{"cpu", "allocs", "memory", "scale", "flood", "workers"}
	// fleetSections take no notice of --proxies.
	fleetSections = []string{
		"outages", "quarantine", "wildcard", "verdicts", "culprits", "growth", "idle", "quiet",
		"poison", "stages", "shield", "kills", "crashes", "template", "empty", "million",
		"hits", "large", "collapse", "purge", "rules", "acme", "standards",
		"crs", "waf", "protected", "addresses", "data", "bodies", "actions", "runaways", "dormant", "tunnel", "dns", "steering", "failover", "overload", "console",
	}
)

// Validate is called by kong.
func (o *options) Validate() error {
	if len(o.Sections) == 0 {
		o.Sections = slices.Concat(comparisons, fleetSections)
		if !slices.Contains(o.Proxies, "bulkhead") {
			o.Sections = comparisons
		}
	}
	if !o.runsAny(comparisons) {
		o.Proxies = []string{"bulkhead"}
	}
	if min(o.Rounds, o.Seconds, o.Connections, o.Idle, o.Repeats, o.Kills, o.Bystanders, o.Runs, o.Turn, len(o.Faults)) < 1 || min(o.Cap, o.Bake, o.Steady) <= 0 || o.Transfer < 1 {
		return errors.New("counts, sizes and times must be above zero")
	}
	if o.Layers < 2 || o.Population < o.Bystanders+o.Layers {
		return errors.New("--layers must be 2 or more, and --population at least that many more than --bystanders")
	}
	if o.Tenants < 4 {
		return errors.New("--tenants must be 4 or more")
	}
	return nil
}

func (o *options) runsAny(sections []string) bool {
	return slices.ContainsFunc(o.Sections, func(name string) bool { return slices.Contains(sections, name) })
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
	kong.Parse(&o, kong.Name("go run ./bench"), kong.Description("Measure Bulkhead beside nginx, HAProxy, Caddy and Varnish, and its containment, rollouts and recovery."))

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
	if o.Keep != "" {
		if err := os.MkdirAll(o.Keep, 0o700); err != nil {
			return err
		}
	}
	dir, err := os.MkdirTemp(o.Keep, "bulkhead-bench-")
	if err != nil {
		return err
	}
	defer func() {
		if err = errors.Join(err, killDescendants()); o.Keep != "" {
			progress("kept %s", dir)
		} else {
			err = errors.Join(err, os.RemoveAll(dir))
		}
	}()

	l, err := newLab(ctx, o, dir)
	if err != nil {
		return err
	}
	if err := l.describe(ctx); err != nil {
		return err
	}
	sections := map[string]func(context.Context) error{
		"cpu": l.cpu, "allocs": l.allocs, "memory": l.memory, "scale": l.scale,
		"poison": l.poison, "stages": l.stages, "shield": l.shield, "kills": l.kills,
		"crashes": l.crashes, "template": l.template, "empty": l.empty, "million": l.million,
		"flood": l.flood, "workers": l.workers, "outages": l.outages, "quarantine": l.quarantine, "wildcard": l.wildcard,
		"verdicts": l.verdicts, "culprits": l.culprits, "growth": l.growth, "idle": l.idle, "quiet": l.quiet,
		"hits": l.hits, "large": l.large, "collapse": l.collapse, "purge": l.purge, "rules": l.rules, "acme": l.acme, "standards": l.standards,
		"crs": l.crs, "waf": l.waf, "protected": l.protected, "addresses": l.addresses, "data": l.data, "bodies": l.bodies,
		"actions": l.actions, "runaways": l.runaways, "dormant": l.dormant, "tunnel": l.tunnel, "dns": l.dns, "steering": l.steering, "failover": l.failover, "overload": l.overload,
		"console": l.console,
	}
	// A run is long, so one section's failure does not cost the others their figures.
	var failed []string
	for _, name := range o.Sections {
		start := time.Now()
		err := errors.Join(sections[name](ctx), killDescendants())
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			fmt.Fprintf(os.Stderr, "bench: %s FAILED: %v\n", name, err)
			failed, l.spare = append(failed, name), nil
		}
		progress("%s took %v", name, time.Since(start).Round(time.Second))
	}
	if failed != nil {
		return fmt.Errorf("these sections failed: %s", strings.Join(failed, ", "))
	}
	return nil
}

// progress goes to standard error, which leaves standard output to the tables.
func progress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "  "+format+"\n", args...)
}
