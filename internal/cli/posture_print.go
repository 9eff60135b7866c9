package cli

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// print has a line for each check, then the findings, and the verdict last, where it stays in view.
func (c *postureCommand) print(con *console, report *wire.Posture) {
	rows := [][]string{{"CHECK", "RESULT", "DETAIL"}}
	var total wire.PostureCheck
	for _, check := range report.Checks {
		state := check.State
		if check.Errors > 0 {
			state = strings.ToUpper(state)
		}
		rows = append(rows, []string{check.ID, state, check.Summary + tallyFindings(&check)})
		total.Errors, total.Warnings, total.Ignored = total.Errors+check.Errors, total.Warnings+check.Warnings, total.Ignored+check.Ignored
	}
	con.table(rows)
	for _, check := range report.Checks {
		c.printFindings(con, &check)
	}
	what := "The goal " + report.Goal
	if c.Check != "" {
		what = "The check " + c.Check
	}
	con.printf("")
	con.printf("%s.", joinPresent(": ", what+" is "+when(!report.Met, "NOT ")+"met", tallyFindings(&total)))
	if report.Tenant != "" {
		con.printf("Only the tenant %s was checked, and not the fleet.", report.Tenant)
	}
}

func tallyFindings(c *wire.PostureCheck) string {
	return joinPresent(", ", when(c.Errors > 0, count(c.Errors, "error")), when(c.Warnings > 0, count(c.Warnings, "warning")),
		when(c.Ignored > 0, humanize.Comma(int64(c.Ignored))+" ignored"))
}

// printFindings gives a fix once for a run of findings that share it.
func (c *postureCommand) printFindings(con *console, check *wire.PostureCheck) {
	if len(check.Findings) == 0 {
		return
	}
	con.printf("")
	con.printf("%s", check.ID)
	for i, f := range check.Findings {
		con.printf("  %s%s: %s%s: %s", f.Severity, when(f.State == wire.PostureUnknown, " (unknown)"), f.Subject, heirsOf(&f), f.Problem)
		if i+1 == len(check.Findings) || check.Findings[i+1].Fix != f.Fix {
			con.printf("    Fix: %s", f.Fix)
		}
	}
	if check.Next != "" {
		con.printf("  These are %d of %s. For the next, add: --check %s --limit %d --after '%s'", len(check.Findings),
			humanize.Comma(int64(check.Errors+check.Warnings)), check.ID, wire.MaxPageItems, strings.ReplaceAll(check.Next, "'", `'\''`))
	}
}

// heirsOf words the tenants that share a template's finding.
func heirsOf(f *wire.Finding) string {
	if f.Tenants == 0 {
		return ""
	}
	return fmt.Sprintf(" (%s: %s%s)", count(f.Tenants, "tenant"), strings.Join(f.FirstTenants, ", "), when(f.Tenants > len(f.FirstTenants), ", …"))
}
