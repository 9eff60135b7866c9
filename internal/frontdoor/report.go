package frontdoor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
)

// Report returns, line by line, what a person needs to know of the import. The
// lines hold text from the template, which is not escaped.
func (r *Result) Report() (lines []string) {
	var counts [Differs + 1]int
	for _, n := range r.Notes {
		counts[n.Level]++
		lines = append(lines, n.String())
	}
	lines = r.appendSettings(lines, "Placeholders, to fill by importing again:", r.Placeholders)
	lines = r.appendSettings(lines, "Hosts that you can change, to try it locally:", r.Redirections)
	if lines != nil {
		lines = append(lines, "")
	}
	made := english.Plural(r.Tenants, "tenant", "")
	if r.Templates > 0 {
		made += " and " + english.Plural(r.Templates, "template", "")
	}
	lines = append(lines,
		"Origins get no X-Azure-FDID: have those that check it check X-Edge-Id.",
		fmt.Sprintf("Imported %s: %s, %d not imported, %s, %s.", made, english.Plural(counts[Security], "SECURITY warning", ""),
			counts[Lost], english.Plural(counts[Differs], "difference", ""), english.Plural(len(r.Placeholders), "placeholder", "")))
	if r.Unguarded != nil { // last, where a long report cannot hide it
		lines = append(lines, r.mask("NO FIREWALL on "+strings.Join(r.Unguarded, ", ")+": Front Door has a WAF policy there that is not in the template."))
	}
	return lines
}

func (r *Result) appendSettings(lines []string, title string, settings []Setting) []string {
	if len(settings) == 0 {
		return lines
	}
	if lines != nil {
		lines = append(lines, "")
	}
	lines = append(lines, title)
	width := len(slices.MaxFunc(settings, func(a, b Setting) int { return len(a.Flag()) - len(b.Flag()) }).Flag())
	for _, s := range settings {
		lines = append(lines, fmt.Sprintf("  %-*s  %s", min(width, 72), s.Flag(), r.mask(s.About)))
	}
	return lines
}
