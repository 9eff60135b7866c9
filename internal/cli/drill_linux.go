package cli

import (
	"cmp"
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

	"github.com/bulkhead/bulkhead/internal/drill"
	"github.com/bulkhead/bulkhead/internal/drill/rig"
)

const allDrills = "all"

// Validate is called by kong, which reports its errors as wrong usage.
func (d *drillCommand) Validate(parsed *kong.Context) error {
	chosen, variant, found := drill.Find(d.Name)
	if !found && d.Name != allDrills {
		listDrills(&console{out: parsed.Stderr})
		if d.Name == "" {
			return errors.New("no drill is named; name one of those above")
		}
		return fmt.Errorf("there is no drill %q; name one of those above", d.Name)
	}
	d.Variant = cmp.Or(strings.ReplaceAll(d.Variant, "-", "_"), variant)
	switch {
	case d.Variant == "" || slices.Contains(chosen.Variants, d.Variant):
		return d.options(chosen).Check()
	case len(chosen.Variants) == 0:
		return fmt.Errorf("%s has no variants; leave out --variant", d.Name)
	}
	return fmt.Errorf("%s has no variant %q; choose from %s", chosen.Name, d.Variant, strings.Join(chosen.Variants, ", "))
}

func (d *drillCommand) options(chosen drill.Drill) drill.Options {
	return drill.Options{Variant: d.Variant, Tenants: *cmp.Or(d.Tenants, new(chosen.DefaultTenants())), Rate: d.Rate, Duration: d.Duration, TTL: d.TTL}
}

func (d *drillCommand) Run(con *console) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	record, err := d.recorder(ctx, con)
	if err != nil {
		return err
	}
	defer record.close()
	chosen := drill.Drills
	if one, _, found := drill.Find(d.Name); found {
		chosen = []drill.Drill{one}
	}
	var (
		reports []*drill.Report
		failed  []string
	)
	for _, each := range chosen {
		report, err := d.hold(ctx, con, each)
		switch {
		case ctx.Err() != nil:
			return errors.New("the drill was interrupted")
		case err != nil && len(chosen) == 1:
			return fmt.Errorf("the drill could not be held: %w", err)
		case err != nil:
			con.warnf("bulkhead: %s could not be held: %v", each.Name, err)
		case !d.JSON:
			printDrill(con, report)
			if len(chosen) > 1 {
				con.printf("")
			}
		}
		if err != nil || !report.Passed {
			failed = append(failed, each.Name)
		}
		if err == nil {
			reports = append(reports, report)
			record.add(ctx, each.Name, report.Passed)
		}
	}
	if err := d.conclude(con, reports, failed); err != nil || len(failed) == 0 && !record.lost {
		return err
	}
	return errReported
}

func (d *drillCommand) hold(ctx context.Context, con *console, chosen drill.Drill) (_ *drill.Report, err error) {
	options, line := d.options(chosen), con.progress()
	defer line.clear()
	if options.Binary, err = os.Executable(); err != nil {
		return nil, err
	}
	options.Progress = func(doing string) {
		line.next = time.Time{} // each step is told once, so none may be skipped
		line.note(chosen.Name + ": " + doing)
	}
	return chosen.Run(ctx, options)
}

func (d *drillCommand) conclude(con *console, reports []*drill.Report, failed []string) error {
	switch all := d.Name == allDrills; {
	case d.JSON && all:
		return con.json(map[string]any{"passed": len(failed) == 0, "failed": append([]string{}, failed...), "drills": reports})
	case d.JSON:
		return con.json(reports[0])
	case all && len(failed) == 0:
		con.printf("All %d drills passed.", len(reports))
	case all:
		con.printf("%d of %d drills FAILED: %s.", len(failed), len(drill.Drills), strings.Join(failed, ", "))
	}
	return nil
}

func (a *attackCommand) Run(con *console) error {
	if a.Job == rig.SweepJob {
		return rig.Sweep(os.Stdin, con.out)
	}
	return rig.RunAttack(os.Stdin, con.out)
}
