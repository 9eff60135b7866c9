package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"golang.org/x/term"
)

// console is where a command writes. Its methods write whole lines, and escape
// control characters, so that a tenant's text cannot drive the terminal.
type console struct{ out, err io.Writer }

// printf writes one line of the result.
func (c *console) printf(format string, args ...any) {
	_, _ = fmt.Fprintln(c.out, plain(fmt.Sprintf(format, args...)))
}

// warnf writes one line about a problem.
func (c *console) warnf(format string, args ...any) {
	_, _ = fmt.Fprintln(c.err, plain(fmt.Sprintf(format, args...)))
}

func (c *console) json(value any) error {
	encoder := json.NewEncoder(c.out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// table writes rows in aligned columns.
func (c *console) table(rows [][]string) {
	columns := tabwriter.NewWriter(c.out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			if row[i] = plain(cell); cell == "" {
				row[i] = "-"
			}
		}
		_, _ = fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	_ = columns.Flush()
}

// plain writes control characters as Go escapes.
func plain(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			escaped.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

// shellWord quotes text for a command that the user is to copy.
func shellWord(text string) string {
	if strings.Trim(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789./:_-") == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// count reads "1 tenant" or "1,200 tenants".
func count(n int, noun string) string { return english.Plural(n, noun, noun+"s") }

// progress is a line that rewrites itself. It shows only on a terminal, and only
// once the work has taken a moment. Call clear before writing anything else.
type progress struct {
	terminal io.Writer
	next     time.Time
	shown    bool
}

const progressInterval = 200 * time.Millisecond

func (c *console) progress() *progress {
	p := &progress{next: time.Now().Add(progressInterval)}
	if file, ok := c.err.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		p.terminal = file
	}
	return p
}

func (p *progress) show(label string, done, total int) {
	p.note(fmt.Sprintf("%s: %s of %s", label, humanize.Comma(int64(done)), humanize.Comma(int64(total))))
}

func (p *progress) note(line string) {
	if p.terminal == nil || time.Now().Before(p.next) {
		return
	}
	p.next, p.shown = time.Now().Add(progressInterval), true
	_, _ = fmt.Fprint(p.terminal, "\r\x1b[K"+line)
}

func (p *progress) clear() {
	if p.shown {
		p.shown = false
		_, _ = fmt.Fprint(p.terminal, "\r\x1b[K")
	}
}
