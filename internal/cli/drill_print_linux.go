package cli

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/bulkhead/bulkhead/internal/drill"
)

// drillWidth is where a drill's long lines are folded.
const drillWidth = 80

func listDrills(con *console) {
	for _, d := range drill.Drills {
		con.printf("  %-14s%s", d.Name, d.Summary)
		if len(d.Variants) > 1 {
			con.printf("  %-14s--variant %s", "", strings.Join(d.Variants[1:], ", "))
		}
	}
	con.printf("  %-14s%s", allDrills, "each of those in turn")
	con.printf("")
}

func printDrill(con *console, r *drill.Report) {
	title := r.Drill
	if r.Variant != "" && r.Variant != r.Drill {
		title += " (" + r.Variant + ")"
	}
	printFolded(con, "", fmt.Sprintf("Drill %s: %s.", title, r.Summary))
	con.printf("%s of %d workers, shards of %d; %s, %s a second each.",
		count(r.Nodes, "node"), r.Workers, r.ShardSize, count(r.Bystanders, "bystander"), count(r.Rate, "request"))
	if r.TTL > 0 {
		con.printf("Each client resolves through `bulkhead dns`, and keeps its answer for %s.", r.TTL)
	}

	con.printf("")
	for _, event := range r.Timeline {
		if event.Times > 1 {
			event.Text += fmt.Sprintf(" (%d times)", event.Times)
		}
		printFolded(con, fmt.Sprintf("%8s  ", event.At), event.Text)
	}

	con.printf("")
	const row = "%-27s%-7s%9s%8s%9s%9s%9s"
	con.printf(row, "", "", "requests", "failed", "p50", "p99", "worst")
	for _, group := range r.Groups {
		name := group.Name
		if !strings.HasPrefix(name, "culprit") {
			name += fmt.Sprintf(" (%d)", group.Tenants)
		}
		for _, p := range group.Phases {
			con.printf(row, name, p.Name, humanize.Comma(int64(p.Requests)), humanize.Comma(int64(p.Failed)), p.P50, p.P99, p.Worst)
			name = ""
		}
	}

	printFigures(con, r.Figures)

	con.printf("")
	broken := 0
	for _, verdict := range r.Guarantees {
		mark := "ok"
		if !verdict.Held {
			mark = "BROKE"
			broken++
		}
		printFolded(con, fmt.Sprintf("%-7s", mark), verdict.Guarantee+": "+verdict.Detail)
	}
	con.printf("")
	if broken == 0 {
		con.printf("Passed: all %d guarantees held.", len(r.Guarantees))
	} else {
		con.printf("FAILED: %d of %d guarantees broke.", broken, len(r.Guarantees))
	}
}

func printFigures(con *console, figures []drill.Figure) {
	if len(figures) > 0 {
		con.printf("")
	}
	for _, f := range figures {
		target := ""
		if f.Target > 0 {
			target = "  target " + f.Unit.Format(f.Target)
		}
		con.printf("%-55s%10s%s", f.Name, f.Unit.Format(f.Value), target)
	}
}

// printFolded writes text after a margin, and folds it between words.
func printFolded(con *console, margin, text string) {
	line := ""
	for word := range strings.FieldsSeq(text) {
		if line != "" && len(margin)+len(line)+len(word) > drillWidth {
			con.printf("%s%s", margin, strings.TrimSpace(line))
			margin, line = strings.Repeat(" ", len(margin)), ""
		}
		line += word + " "
	}
	con.printf("%s%s", margin, strings.TrimSpace(line))
}
