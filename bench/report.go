//go:build linux

package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// row is one measurement, and Bulkhead's target for it.
type row struct{ title, target string }

// table has a column for each proxy or case, and its rows in the order first set.
type table struct {
	title   string
	proxies []string
	rows    []row
	cells   map[row]map[string]string
}

func newTable(title string, proxies []string) *table {
	return &table{title: title, proxies: proxies, cells: map[row]map[string]string{}}
}

func (t *table) set(r row, proxy, value string) {
	if t.cells[r] == nil {
		t.rows = append(t.rows, r)
		t.cells[r] = map[string]string{}
	}
	t.cells[r][proxy] = value
}

// record is set for a slow measurement, which is also shown as it arrives.
func (t *table) record(r row, proxy, value string) {
	progress("%s: %s: %s", proxy, r.title, value)
	t.set(r, proxy, value)
}

func (t *table) print() {
	if len(t.rows) > 0 {
		fmt.Printf("\n%s\n\n%s", t.title, t.markdown())
	}
}

func (t *table) markdown() string {
	lines := [][]string{slices.Concat([]string{""}, t.proxies, []string{"target"})}
	lines = append(lines, slices.Repeat([]string{"---"}, len(lines[0])))
	for _, r := range t.rows {
		line := []string{r.title}
		for _, proxy := range t.proxies {
			line = append(line, cmp.Or(t.cells[r][proxy], "-"))
		}
		lines = append(lines, append(line, r.target))
	}
	widths := make([]int, len(lines[0]))
	for _, line := range lines {
		for i, cell := range line {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	var text strings.Builder
	for _, line := range lines {
		for i, cell := range line {
			fmt.Fprintf(&text, "| %-*s ", widths[i], cell)
		}
		text.WriteString("|\n")
	}
	return text.String()
}

func mebibytes(bytes float64) string { return fmt.Sprintf("%.1f MiB", bytes/(1<<20)) }

func comma(n int) string { return humanize.Comma(int64(n)) }

// spread gives the median and the worst of some times.
func spread(seconds []float64) string {
	return duration(median(seconds)) + ", " + duration(slices.Max(seconds))
}

func duration(seconds float64) string {
	switch {
	case seconds >= 1:
		return fmt.Sprintf("%.1f s", seconds)
	case seconds >= 0.01:
		return fmt.Sprintf("%.0f ms", seconds*1000)
	default:
		return fmt.Sprintf("%.2f ms", seconds*1000)
	}
}
