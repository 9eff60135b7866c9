package library

import (
	"fmt"
	"strings"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

const (
	ellipsis = "…"
	// noticeRoom is enough for the line that says how many were dropped.
	noticeRoom = 128
)

// console is a run's log. Once it has dropped a line, it drops all that follow.
type console struct {
	lines         []sandbox.Log
	size, dropped int
}

// logRoom gives the most bytes in the next line. Where there can be none, it counts that
// line as dropped and gives 0, which saves the work of formatting it.
func logRoom(h *Host, _ []any) (any, error) {
	if h.console.full() {
		h.console.dropped++
		return 0.0, nil
	}
	return float64(sandbox.MaxLogLine), nil
}

func log(h *Host, args []any) (any, error) {
	level := sandbox.Level(arg[float64](args, 0))
	h.console.write(min(level, sandbox.Error), arg[string](args, 1))
	return nil, nil
}

func (c *console) full() bool { return c.dropped > 0 || len(c.lines) == sandbox.MaxLogLines }

func (c *console) write(level sandbox.Level, text string) {
	text = wellFormed(sandbox.Cut(text, 2*sandbox.MaxLogLine))
	if len(text) > sandbox.MaxLogLine {
		text = sandbox.Cut(text, sandbox.MaxLogLine-len(ellipsis)) + ellipsis
	}
	if c.full() || c.size+len(text) > sandbox.MaxLogged {
		c.dropped++
		return
	}
	c.lines, c.size = append(c.lines, sandbox.Log{Level: level, Text: strings.Clone(text)}), c.size+len(text)
}

func (c *console) end() []sandbox.Log {
	lines, size, dropped := c.lines, c.size, c.dropped
	*c = console{}
	if dropped == 0 {
		return lines
	}
	for len(lines) == sandbox.MaxLogLines || size > sandbox.MaxLogged-noticeRoom {
		last := len(lines) - 1
		lines, size, dropped = lines[:last], size-len(lines[last].Text), dropped+1
	}
	notice := fmt.Sprintf("lines dropped: %d; a run may log %d lines and %d KiB", dropped, sandbox.MaxLogLines, sandbox.MaxLogged>>10)
	return append(lines, sandbox.Log{Level: sandbox.Warn, Text: notice})
}

func wellFormed(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
