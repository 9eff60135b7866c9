package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// followEvery is how often --follow asks for new lines.
const followEvery = 250 * time.Millisecond

type actionLogsCommand struct {
	Name    string `arg:"" name:"tenant" help:"The tenant whose actions wrote the lines."`
	Follow  bool   `short:"f" help:"Go on printing lines as they come."`
	Errors  bool   `help:"Show only failed runs and console.error."`
	Action  string `placeholder:"NAME" help:"Show only this action's lines."`
	Request string `placeholder:"ID" help:"Show only the lines of the request with this X-Request-Id."`
	Since   string `placeholder:"WHEN" help:"Show only the last while, such as 10m, or what came since an RFC 3339 time."`
	apiFlags
	since time.Time
}

func (c *actionLogsCommand) Validate() (err error) {
	if c.since, err = wire.ParseSince(c.Since, time.Now()); err != nil {
		return fmt.Errorf("--since %w", err)
	}
	return nil
}

func (c *actionLogsCommand) Run(con *console) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	query := wire.LogQuery{Errors: c.Errors, Action: c.Action, RequestID: c.Request, Since: c.since}
	lines, err := c.read(context.Background(), client, &query)
	switch {
	case err != nil:
		return err
	case c.JSON && !c.Follow:
		return printPlainJSON(con, wire.LogPage{Items: lines, Cursor: query.After}, "  ")
	case c.Follow:
		return c.follow(con, client, query, lines)
	case len(lines) == 0:
		con.warnf("There are no such lines for %s. The log has the last day's console output and failures.", c.Name)
	}
	return c.print(con, lines)
}

// read returns all the lines after the query's place in order of time, and moves it past them.
func (c *actionLogsCommand) read(ctx context.Context, client *wire.Client, query *wire.LogQuery) ([]wire.LogLine, error) {
	lines, rest := []wire.LogLine{}, *query
	for more := true; more; {
		page, err := client.Logs(ctx, c.Name, rest)
		if err != nil {
			return nil, err
		}
		lines, rest.After, more = append(lines, page.Items...), page.Cursor, page.Next != ""
	}
	slices.SortStableFunc(lines, func(a, b wire.LogLine) int { return a.Time.Compare(b.Time) })
	*query = rest
	return lines, nil
}

// follow outlasts control's absence, and ends at a signal or a refusal.
func (c *actionLogsCommand) follow(con *console, client *wire.Client, query wire.LogQuery, lines []wire.LogLine) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	for away := false; ; away = err != nil {
		if err := c.print(con, lines); err != nil || !pace.Sleep(ctx, followEvery) {
			return err
		}
		lines, err = c.read(ctx, client, &query)
		if problem, ok := errors.AsType[*wire.Problem](err); ok && problem.Status < http.StatusInternalServerError {
			return err
		}
		if err != nil && !away && ctx.Err() == nil {
			con.warnf("bulkhead: %v; trying again", err)
		}
	}
}

func (c *actionLogsCommand) print(con *console, lines []wire.LogLine) error {
	for i := range lines {
		if !c.JSON {
			con.printf("%s", describeLogLine(&lines[i]))
		} else if err := printPlainJSON(con, &lines[i], ""); err != nil {
			return err
		}
	}
	return nil
}

func describeLogLine(l *wire.LogLine) string {
	action, text := l.Action+when(l.Version != "" && l.Version != "default", "@"+l.Version), l.Text
	if l.Cause != "" {
		text = fmt.Sprintf("failed (%s)%s: %s%s", l.Cause, when(l.Line > 0, fmt.Sprintf(" at line %d", l.Line)), text,
			when(l.Repeats > 0, fmt.Sprintf(" (and %d more like it)", l.Repeats)))
	}
	return joinPresent("  ", l.Time.UTC().Format("2006-01-02T15:04:05.000Z"), fmt.Sprintf("%-5s", l.Level), l.Node, action, l.Hook, l.RequestID, text)
}

// printPlainJSON also escapes the control characters that JSON allows and a terminal obeys.
func printPlainJSON(con *console, value any, indent string) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", indent)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	// printf writes each of the others as \uXXXX, which is JSON too.
	for line := range strings.Lines(strings.ReplaceAll(text.String(), "\x7f", `\u007f`)) {
		con.printf("%s", strings.TrimSuffix(line, "\n"))
	}
	return nil
}
